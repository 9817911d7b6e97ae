"""Finding text that parses as numbers and would lose its meaning by that: versions, and numbers in mixed units."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import matches
from nighttrain.features.number.parsing import CURRENCY

_SAMPLE_CELLS = 4096
_MOST_VERSIONS = 200
_VERSION_NAME = re.compile(r"(?i:(^|[ _.-])(version|ver|firmware)($|[ _.-]))|[a-z]Version")
_VERSION = r"^\d{1,4}(\.\d{1,4}){0,3}$"
_THREE_PARTS = r"^\d+\.\d{1,2}\.\d+"  # Thousands separators would have three digits between them.


def sample_of(cells: pa.Array) -> pa.Array:
    """Return cells from all over a batch. What this module looks for repeats, so a sample shows it."""
    if len(cells) > _SAMPLE_CELLS:
        cells = cells.take(np.random.default_rng(0).integers(len(cells), size=_SAMPLE_CELLS))
    return cells.drop_null()


def merged_pair(distinct: pa.Array) -> tuple[str, str] | None:
    """Return two cells that differ only by zeros which a number would lose, such as 2.1 and 2.10, or 7 and 007."""
    return _pair(distinct, r"^0+(\d+)$|^(\d+\.\d*[1-9])0+$", r"\1\2")


def merged_by_point(distinct: pa.Array) -> tuple[str, str] | None:
    """Return two cells such as 3 and 3.0."""
    return _pair(distinct, r"^(\d+)\.0+$", r"\1")


def _pair(distinct: pa.Array, pattern: str, without_zeros: str) -> tuple[str, str] | None:
    padded = distinct.filter(matches(distinct, pattern))
    if not len(padded):
        return None
    bare = pc.replace_substring_regex(padded, pattern, without_zeros)
    index = pc.index(pc.is_in(bare, distinct), True).as_py()
    return (bare[index].as_py(), padded[index].as_py()) if index >= 0 else None


def are_versions(name: str, sample: pa.Array, distinct: pa.Array) -> bool:
    """Return whether the cells are versions, by the column's name or by a form that numbers do not have."""
    is_named = bool(_VERSION_NAME.search(name))
    repeat = len(distinct) <= min(_MOST_VERSIONS, len(sample) / 3)
    if not (is_named or repeat) or not matches(distinct, r"^\d+\.\d*[1-9]").any():
        return False
    if matches(sample, _VERSION).mean() < 0.9:
        return False
    # A single cell of three parts may be a typing error among numbers.
    return is_named or matches(sample, _THREE_PARTS).sum() > 1 or "." in (merged_pair(distinct) or ("", ""))[1]


def units_in(numbers: pa.Array) -> dict[str, str]:
    """Return an example for each sign that the numbers have, such as % or $. The empty sign stands for none."""
    signs = pc.struct_field(pc.extract_regex(numbers, f"(?P<sign>%|{CURRENCY})"), "sign").fill_null("")
    not_zero = matches(numbers, "[1-9]")  # Zero is the same in any unit.
    numbers, signs = numbers.filter(not_zero), signs.filter(not_zero)
    return {sign.as_py(): numbers[pc.index(signs, sign).as_py()].as_py() for sign in signs.unique()}
