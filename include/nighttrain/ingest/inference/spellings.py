"""Deciding what 1,234 and 01/02/2024 mean in a source, or reporting that its cells are ambiguous."""

from collections.abc import Iterable

from nighttrain.errors import DataError, quote
from nighttrain.features.base import ColumnType
from nighttrain.features.evidence import Evidence
from nighttrain.features.inference import likely_type
from nighttrain.spec.sections.data import Reading


def choose_spelling(
    name: str,
    kind: ColumnType,
    own: Evidence,
    neighbours: Iterable[Iterable[Evidence]],
    reading: Reading,
    point_is_doubtful: bool = False,
) -> str:
    """Return a column's spelling, which is its decimal mark or its order of day and month.

    The spec decides, or else the column's own cells. If those are ambiguous, the first group of `neighbours` whose
    columns agree with each other decides.
    """
    decided = kind.stated_spelling(reading) or own.favoured(kind.spellings)
    if decided or kind.name not in own.two_ways:
        return decided or kind.spellings[0]
    for group in neighbours:
        votes = {other.favoured(kind.spellings) for other in group if likely_type(other) is kind} - {None}
        if len(votes) == 1:
            return str(votes.pop())
    place, cell = own.two_ways[kind.name]
    if problem := kind.ambiguity(cell, point_is_doubtful):
        raise DataError(f"{place}, column {quote(name)}: {problem}")
    return kind.spellings[0]
