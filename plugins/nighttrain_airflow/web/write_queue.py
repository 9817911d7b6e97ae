"""Keeps the API server of the embedded Airflow from deadlocking on SQLite.

Airflow commits its audit log on the server's event loop, and blocks the loop while it waits for SQLite's lock. Another
request that holds the lock needs that loop to finish, so both would wait until SQLite gives up.
"""

import asyncio
import math

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from nighttrain_airflow.places import PREFIX


class WriteQueue(BaseHTTPMiddleware):
    """Lets one request at a time write to Airflow's database."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app)
        self._turn = asyncio.Lock()
        _keep_revoked_tokens()

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        # Nighttrain's own routes write only to the store, which can take seconds.
        if request.method in ("GET", "HEAD") or request.url.path.startswith(PREFIX):
            return await call_next(request)
        await request.body()  # A client that stalls while it sends must not hold up the others.
        async with self._turn:
            return await call_next(request)


def _keep_revoked_tokens() -> None:
    """Turn off Airflow's cleanup of expired revoked tokens, which any request can start, outside the queue.

    Only a logout revokes a token, so the table stays small.
    """
    from airflow.models.revoked_token import RevokedToken  # Tasks load this plugin too, and have no database.

    RevokedToken._last_cleanup_time = math.inf
