"""Cells as numbers, with either decimal mark."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import as_text, is_text, null_where, per_distinct, tidy_quantity

LARGEST = float(np.finfo(np.float32).max)
CURRENCY = "[$€£¥₩₹]"

_EXACT_IN_FLOAT = 2**53


def parse_numbers(cells: pa.Array, mark: str, missing: Sequence[str] = ()) -> tuple[pa.Array, np.ndarray]:
    """Return the values, and a mask of the cells that are neither a number nor missing.

    The values are int64 if all are whole, and otherwise float64.
    """
    values = _parse_plain(cells) if mark == "." or not is_text(cells) else None
    if values is None:
        text = per_distinct(cells, lambda distinct: tidy_quantity(as_text(distinct), missing))
        values = per_distinct(text, lambda distinct: _parse_formatted(distinct, mark))
        unreadable = pc.and_(text.is_valid(), values.is_null()).to_numpy(zero_copy_only=False)
    else:
        unreadable = np.zeros(len(cells), bool)
    sentinels = [float(word) for word in missing if re.fullmatch(r"\s*[+-]?\d+(\.\d*)?\s*", word)]
    if sentinels:
        values = null_where(pc.is_in(values.cast(pa.float64(), safe=False), pa.array(sentinels)), values)
    if pa.types.is_floating(values.type):
        floats = values.to_numpy(zero_copy_only=False)
        too_large = np.isfinite(floats) & (np.abs(floats) > LARGEST)
        absent = ~np.isfinite(floats) | too_large
        known = floats[~absent]
        whole = bool(np.all(known == np.rint(known)) and np.all(np.abs(known) < _EXACT_IN_FLOAT))
        values = pa.array(np.where(absent, 0, floats).astype(np.int64 if whole else np.float64), mask=absent)
        unreadable = unreadable | too_large
    return values, unreadable


def is_number(text: str) -> bool:
    """Whether one cell looks like a number. The readers use this to tell a header from data."""
    return bool(re.fullmatch(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*", text))


def exactly(value: float) -> str:
    """Format a number of the records with all the digits that tell it from its neighbours."""
    return str(value) if isinstance(value, int) else np.format_float_positional(np.float32(value), trim="-")


def _parse_plain(cells: pa.Array) -> pa.Array | None:
    """This is the fast path, for typed cells and for numbers as programs write them. Otherwise it returns None."""
    if pa.types.is_integer(cells.type) or pa.types.is_null(cells.type):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    if pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
        return cells.cast(pa.float64())
    if not is_text(cells):
        return None
    try:
        cells[:64].cast(pa.float64())  # A cast that fails takes far longer than one that works.
        return _cast_exactly(cells)
    except pa.ArrowInvalid:
        return None


def _cast_exactly(text: pa.Array) -> pa.Array:
    floats = text.cast(pa.float64())
    if (pc.max(pc.abs(floats)).as_py() or 0) >= _EXACT_IN_FLOAT:
        with suppress(pa.ArrowInvalid):
            return pc.replace_substring_regex(text, r"^\+|\.0*$", "").cast(pa.int64())
    return floats


def _parse_formatted(text: pa.Array, mark: str) -> pa.Array:
    """Parse numbers as people write them: `1.234,5`, `(17)`, `17-`, `$5`, `12%`."""
    point, thousands = re.escape(mark), "[" + ("," if mark == "." else ".") + " '\N{RIGHT SINGLE QUOTATION MARK}]"
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, rf"^([-+(]?){CURRENCY} ?| ?{CURRENCY}$", r"\1")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    text = pc.replace_substring_regex(text, r"^([^e]+?) ?%$", r"\1e-2")
    grouped = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    if mark == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # Lakhs and crores.
    pattern = rf"^[+-]?(({grouped}|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d{{1,3}})?$"
    text = null_where(pc.invert(pc.match_substring_regex(text, pattern)), text)
    return _cast_exactly(pc.replace_substring(pc.replace_substring_regex(text, thousands, ""), mark, "."))
