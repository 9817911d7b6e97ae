"""From cells to categories."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import MISSING, as_text, normalized, per_distinct, tidy


def parse_categories(cells: pa.Array, missing: Iterable[str] = (), literal: bool = False) -> pa.Array:
    """Spell each category the same way whichever program saved it: `3` for 3.0, and `true` for TRUE.

    With `literal`, the usual spellings of a missing value, such as NA, are categories too.
    """

    def convert(distinct: pa.Array) -> pa.Array:
        text = normalized(tidy(as_text(distinct), missing, () if literal else MISSING), "NFC")
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        is_boolean = pc.is_in(text, pa.array(["True", "TRUE", "False", "FALSE"]))
        return pc.if_else(is_boolean, pc.utf8_lower(text), text)

    return per_distinct(cells, convert)
