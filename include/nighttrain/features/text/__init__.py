"""Free text in any language. An app gives its UTF-8 bytes, and all tokenizing happens inside the model."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.base import FeatureType, ParsedColumn, ParseOptions, Snippet, TensorForm
from nighttrain.features.category.android import kotlin_string
from nighttrain.features.category.drift import CategoryDrift
from nighttrain.features.category.portable import as_padded_bytes
from nighttrain.features.cells import as_text, normalized, tidy
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import Evidence
from nighttrain.features.hashing import hash_text
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import ColumnStatistics, Statistics
from nighttrain.features.text.drift import WordDrift
from nighttrain.features.text.traits import length_of, scripts_in, scripts_of, words_in, words_of
from nighttrain.spec.sections.data import Data

_FEWEST_BYTES, _MOST_BYTES = 128, 1024
_FEWEST_PHRASES, _PLENTY_OF_PHRASES = 12, 5000


class TextType(FeatureType):
    name = "text"
    description = "text"
    accepts_any_text = True
    dtype = "uint8"
    meaning = "the first {size} bytes of the text in UTF-8, padded with zeros; all zeros if missing"
    given_as = "text"
    encoder = "nighttrain.features.text.encoder:TextEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        """Many cells must have several words, and they must seldom repeat. Names of categories do repeat."""
        enough = np.clip(0.3 * evidence.phrases, _FEWEST_PHRASES, _PLENTY_OF_PHRASES)
        return evidence.phrases >= 0.4 * evidence.present and evidence.distinct_phrases >= enough

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        """Keyboards type composed letters, so text that a file holds decomposed is composed."""
        return ParsedColumn(normalized(tidy(as_text(cells), options.reading.missing), "NFC"))

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.string()

    def hash(self, values: pa.Array) -> np.ndarray:
        """Texts that differ only by case or spacing are duplicates, and so go to the same split."""
        return hash_text(pc.replace_substring_regex(pc.utf8_lower(values), r"[\s\pZ]+", " "))

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        texts = rows[column.name]
        return {
            length_of(column.name): pc.binary_length(texts).cast(pa.int64()),
            scripts_of(column.name): scripts_in(texts.drop_null()),
            words_of(column.name): words_in(texts),
        }

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return {
            length_of(column.name): NumberDrift(),
            scripts_of(column.name): CategoryDrift(),
            words_of(column.name): WordDrift(),
        }

    def planned(self, item: Input, before: Input | None, statistics: Statistics, data: Data) -> Input:
        """By default there is room for 99% of the training texts."""
        if before and not data.text_bytes:
            return item.model_copy(update={"shape": before.shape})
        lengths = statistics.columns.get(length_of(item.column), ColumnStatistics()).quantiles or (0,)
        fitting = np.clip(64 * np.ceil(lengths[-1] / 64), _FEWEST_BYTES, _MOST_BYTES)
        return item.model_copy(update={"shape": (data.text_bytes or int(fitting),)})

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return as_padded_bytes(rows[item.column].fill_null("").cast(pa.binary()).to_pylist(), *item.shape)

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        return TensorForm(self.dtype, item.shape, self.meaning.format(size=item.shape[0]))

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        """No text of the data is among them, since they go to every device."""
        return ["Hello, how do I change my order?", "NOT   good at all: 0/10!", None, "Zoë, 東京, 안녕하세요 🙂"]

    def compact_bytes(self, item: Input) -> int:
        return 18 * item.shape[0]  # Each character begins four n-grams, and each word two.

    def python_snippet(self, item: Input, example: str) -> Snippet:
        (size,) = item.shape
        text = json.dumps(example or "Some text", ensure_ascii=False)
        return Snippet(f'np.array([list({text}.encode()[:{size}].ljust({size}, b"\\0"))], np.uint8)')

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"arrayOf({kotlin_string(example or 'Some text')}.toByteArray().copyOf({item.shape[0]}))")
