"""The headers of every response."""

from fastapi.responses import HTMLResponse

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# Scripts are forbidden. Otherwise anyone who can write to the store could run one as the user who opens a report.
# Only Airflow may frame a page, so that no other site can lead a user's click to one of its buttons.
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
PAGE_HEADERS = HEADERS | {"Content-Security-Policy": _POLICY}


def page_response(page: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(page.encode(errors="backslashreplace"), status, headers=PAGE_HEADERS)
