"""Reading CSV in which a quote inside a cell is written with a backslash, as Spark writes it, instead of doubled."""

import re

_DOUBLED = r'(?:[^"]++|"")*+'
_BACKSLASHED = r'(?:[^"\\]++|\\.)*+'


def uses_backslashes(text: str, separators: str) -> bool:
    """Return whether backslashes account for more of the quotes than doubling does.

    A backslash before a quote proves nothing by itself, since a cell may end with one, as a Windows path does.
    """
    if '\\"' not in text:
        return False

    def stray_quotes(content: str) -> int:
        return _quoted_cell(content, separators).sub("", text).count('"')

    return stray_quotes(_BACKSLASHED) < stray_quotes(_DOUBLED)


def with_doubled_quotes(text: str, separators: str) -> str:
    """Rewrite the quoted cells in the standard way. Spark escapes nothing in a cell without quotes."""

    def rewritten(cell: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', lambda escape: '""' if escape[1] == '"' else "\\", cell[0])

    return _quoted_cell(_BACKSLASHED, separators).sub(rewritten, text)


def count_unescaped_quotes(text: str) -> int:
    return re.sub(r'\\["\\]', "", text).count('"')


def _quoted_cell(content: str, separators: str) -> re.Pattern[str]:
    inside_a_cell = rf"[^{re.escape(separators)}\r\n]"
    return re.compile(rf'(?<!{inside_a_cell})"{content}"(?!{inside_a_cell})', re.DOTALL)
