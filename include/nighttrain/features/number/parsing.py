"""Cells as numbers, with either decimal mark."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import as_text, is_text, null_where, per_distinct, tidy_quantity

DECIMAL_MARKS = (".", ",")
LARGEST = float(np.finfo(np.float32).max)

_EXACT_IN_FLOAT = 2**53
_CURRENCY = "[$€£¥₩₹]"


def numbers(cells: pa.Array, mark: str, missing: Sequence[str] = ()) -> tuple[pa.Array, np.ndarray]:
    """The values (int64 if all are whole, else float64), and which cells are neither a number nor missing."""
    values = _plain(cells) if mark == "." or not is_text(cells) else None
    if values is None:
        text = per_distinct(cells, lambda distinct: tidy_quantity(as_text(distinct), missing))
        values = per_distinct(text, lambda distinct: _spelt(distinct, mark))
        bad = pc.and_(text.is_valid(), values.is_null()).to_numpy(zero_copy_only=False)
    else:
        bad = np.zeros(len(cells), bool)
    if sentinels := [float(word) for word in missing if re.fullmatch(r"\s*[+-]?\d+(\.\d*)?\s*", word)]:
        values = null_where(pc.is_in(values.cast(pa.float64(), safe=False), pa.array(sentinels)), values)
    if pa.types.is_floating(values.type):
        floats = values.to_numpy(zero_copy_only=False)
        too_large = np.isfinite(floats) & (np.abs(floats) > LARGEST)
        absent = ~np.isfinite(floats) | too_large
        known = floats[~absent]
        whole = bool(np.all(known == np.rint(known)) and np.all(np.abs(known) < _EXACT_IN_FLOAT))
        values = pa.array(np.where(absent, 0, floats).astype(np.int64 if whole else np.float64), mask=absent)
        bad = bad | too_large
    return values, bad


def is_number(text: str) -> bool:
    """Whether one cell looks like a number. For telling a header from data."""
    return bool(re.fullmatch(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*", text))


def exactly(value: float) -> str:
    """A number of the records, with all the digits that tell it from its neighbours."""
    return str(value) if isinstance(value, int) else np.format_float_positional(np.float32(value), trim="-")


def _plain(cells: pa.Array) -> pa.Array | None:
    """The quick way, for typed cells and for text that is nothing but numbers as programs write them."""
    if pa.types.is_integer(cells.type) or pa.types.is_null(cells.type):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    if pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
        return cells.cast(pa.float64())
    if not is_text(cells):
        return None
    try:
        cells[:64].cast(pa.float64())  # A cast that fails takes far longer than one that works.
        return _exact(cells)
    except pa.ArrowInvalid:
        return None


def _exact(text: pa.Array) -> pa.Array:
    floats = text.cast(pa.float64())
    if (pc.max(pc.abs(floats)).as_py() or 0) >= _EXACT_IN_FLOAT:
        with suppress(pa.ArrowInvalid):
            return pc.replace_substring_regex(text, r"^\+|\.0*$", "").cast(pa.int64())
    return floats


def _spelt(text: pa.Array, mark: str) -> pa.Array:
    """Numbers as people write them: `1.234,5`, `(17)`, `17-`, `$5`, `12%`."""
    point, thousands = re.escape(mark), "[" + ("," if mark == "." else ".") + " '\N{RIGHT SINGLE QUOTATION MARK}]"
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, rf"^([-+(]?){_CURRENCY} ?| ?{_CURRENCY}$", r"\1")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    text = pc.replace_substring_regex(text, r"^([^e]+?) ?%$", r"\1e-2")
    grouped = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    if mark == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # Lakhs and crores.
    pattern = rf"^[+-]?(({grouped}|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d{{1,3}})?$"
    text = null_where(pc.invert(pc.match_substring_regex(text, pattern)), text)
    return _exact(pc.replace_substring(pc.replace_substring_regex(text, thousands, ""), mark, "."))
