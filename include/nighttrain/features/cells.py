"""What all types do to the cells that a reader gives: trimming padding, and finding missing values."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N")

# These words mean missing among numbers or dates, but they make good categories.
MISSING_QUANTITY = (
    *(word.lower() for word in MISSING),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "nat", "-nan"),
    *("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)

_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)


def per_distinct(cells: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Convert each distinct value once."""
    encoded = cells.dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def tidy(text: pa.Array, missing: Iterable[str] = (), usual: Iterable[str] = MISSING) -> pa.Array:
    """Trim the padding, and give null where the text spells a missing value."""
    text = pc.utf8_trim(text, _PADDING)
    return null_where(pc.is_in(text, pa.array(["", *usual, *(word.strip() for word in missing)])), text)


def tidy_quantity(text: pa.Array, missing: Iterable[str] = ()) -> pa.Array:
    """Tidy what should be a number or a date. It also becomes lower case, with plain digits for full-width ones."""
    text = pc.utf8_lower(normalized(tidy(text, missing), "NFKC"))
    return null_where(pc.is_in(text, pa.array(MISSING_QUANTITY)), text)


def count_values(values: pa.Array) -> dict[Any, int]:
    counts = values.drop_null().value_counts()
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):  # Arrow would write 12345678901.0 with an exponent.
        return pa.array([None if x is None else _float_text(x, cells.type) for x in cells.to_pylist()], pa.string())
    if pa.types.is_large_binary(cells.type):  # Images, where the spec names their column as a date, key or label.
        return pa.nulls(len(cells), pa.string())
    return cells.cast(pa.string())


def cell_at(cells: pa.Array, row: int) -> Any:
    """Get one cell for a message. Arrow's dates reach further than Python's, so the conversion can fail."""
    try:
        return cells[row].as_py()
    except (OverflowError, ValueError):
        return f"{cells[row].value} as {cells.type}"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def null_where(condition: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(condition, pa.scalar(None, values.type), values)


def _float_text(value: float, kind: pa.DataType) -> str:
    return str(int(value)) if value.is_integer() else str(kind.to_pandas_dtype()(value))


def normalized(text: pa.Array, form: str) -> pa.Array:
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pa.array([value and unicodedata.normalize(form, value) for value in text.to_pylist()], pa.string())  # type: ignore[arg-type]
