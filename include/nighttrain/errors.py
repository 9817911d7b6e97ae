"""The errors that Nighttrain explains, and the phrases that their messages share.

A message names the place, what was expected, what came, and what to do.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class NighttrainError(Exception):
    """An error whose message explains everything, so it is shown without Nighttrain's traceback."""

    exit_status = 1


class SpecError(NighttrainError):
    """The spec or the call is wrong. Trying again will not help."""

    exit_status = 2


class DataError(NighttrainError):
    """The data cannot be used, or a check stopped the run. Trying again will not help."""

    exit_status = 3


class StageError(NighttrainError):
    """A stage failed: for example, training diverged, the user's code raised, or a worker process died."""


class Diverged(StageError):
    """The training loss became NaN or infinite."""


class FinalError(StageError):
    """A stage failed and must not be retried, because it would fail again or because a person stopped it."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for use in a sentence, as in `"a", "b" and 3 more`."""
    quoted = [quote(name) for name in names]
    if len(quoted) > most:
        return f"{', '.join(quoted[:most])} and {len(quoted) - most:,} more"
    return ", ".join(quoted)


def quote(value: object, most: int = 60) -> str:
    """Return a user's text in quotes, shortened to one line, with terminal control characters escaped."""
    text = str(value)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:most])
    return f'"{shown}..."' if len(text) > most else f'"{shown}"'


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, as in `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ` Did you mean "x"?` for the closest choice, or an empty string if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {quote(by_folded[nearest[0]])}?" if nearest else ""
