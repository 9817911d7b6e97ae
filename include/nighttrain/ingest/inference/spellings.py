"""Settling what 1,234 and 01/02/2024 mean in a source, or saying that its cells cannot."""

from collections.abc import Iterable

from nighttrain.errors import DataError, quote
from nighttrain.features.evidence import SPELLINGS, Evidence
from nighttrain.features.schema import ColumnType
from nighttrain.spec.data import Reading


def choose_spelling(
    name: str,
    kind: ColumnType,
    own: Evidence,
    neighbours: Iterable[Iterable[Evidence]],
    reading: Reading,
    point_is_doubtful: bool = False,
) -> str:
    """The column's own cells decide. If they cannot, each group of `neighbours` is asked in turn."""
    usual = SPELLINGS[kind][0]
    if kind == "number" and reading.decimal:
        return reading.decimal
    if favoured := own.favoured(kind):
        return favoured
    if kind not in own.two_ways:
        return usual
    for group in neighbours:
        votes = {other.favoured(kind) for other in group if other.likely_type() == kind} - {None}
        if len(votes) == 1:
            return str(votes.pop())
    place, cell = own.two_ways[kind]
    if kind == "date":
        raise DataError(
            f"{place}, column {quote(name)}: {quote(cell)} could have the day or the month first, and no other date "
            'tells which. Set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    if "," in cell or point_is_doubtful:
        raise DataError(
            f"{place}, column {quote(name)}: the mark in {quote(cell)} could stand before decimals or between "
            'thousands, and no other number tells which. Set data.decimal to "." or ",".'
        )
    return usual
