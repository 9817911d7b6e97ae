"""What the statistics record of a column of text: its lengths, its scripts and its words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import matches

# A text counts for the first of these of which it has a letter. Japanese also has Han, and most texts have some Latin.
_SCRIPTS = (
    *("Hiragana", "Katakana", "Hangul", "Han", "Cyrillic", "Arabic", "Hebrew", "Greek", "Thai"),
    *("Devanagari", "Bengali", "Tamil"),
)


def length_of(column: str) -> str:
    return f"{column} (bytes)"


def scripts_of(column: str) -> str:
    return f"{column} (script)"


def words_of(column: str) -> str:
    return f"{column} (words)"


def scripts_in(texts: pa.Array) -> pa.Array:
    """Name each text's script. A change between two languages of one script shows in the words."""
    scripts = np.full(len(texts), "Latin", object)
    unusual = np.flatnonzero(~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False))
    others = texts.take(unusual)
    for script in reversed(_SCRIPTS):
        scripts[unusual[matches(others, rf"\p{{{script}}}")]] = script
    return pa.array(scripts, pa.string())


def words_in(texts: pa.Array) -> pa.Array:
    """Return all words of all texts in lower case. Numbers are left out, since they are often ids and dates."""
    words = pc.split_pattern_regex(pc.utf8_lower(texts), r"[^\pL\pM]+").flatten()
    return words.filter(pc.not_equal(words, ""))
