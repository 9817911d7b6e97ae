"""A text becomes the sum of the embeddings of its n-grams, weighted by TF-IDF."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.schema import Input
from nighttrain.features.text.layers import EmbeddingBag, in_lookup_order, look_up
from nighttrain.features.text.ngrams import LONGEST_RUN, ngram_hashes
from nighttrain.store import Record

_BYTES_BESIDE_AN_EMBEDDING = 10
_ROWS_IN_CHUNK = 2000


class Vocabulary(Record):
    characters: int
    words: int
    """The model reads this many characters and words of a text."""
    hashes: tuple[int, ...]
    counts: tuple[int, ...]
    """The number of texts that have each n-gram."""
    texts: int

    @classmethod
    def fit(cls, sample: np.ndarray, most_ngrams: int) -> Self:
        """Keep the commonest n-grams of these texts. One that only a single text has is of no use."""
        # The model's input has room for long texts. In a script of several bytes a letter, those have fewer letters.
        letters = ((sample > 0) & (sample // 64 != 2)).sum(axis=1).max()
        characters = int(np.clip(2 + 1.25 * letters, 32, sample.shape[1] + 2))
        words = characters // 4
        hashed = tf.function(lambda texts: tf.concat(ngram_hashes(texts, characters, words), axis=1), autograph=False)
        found = []
        for first in range(0, len(sample), _ROWS_IN_CHUNK):
            ordered = np.sort(hashed(sample[first : first + _ROWS_IN_CHUNK]).numpy(), axis=1)
            found.append(ordered[np.diff(ordered, axis=1, prepend=0) > 0])
        hashes, counts = np.unique(np.concatenate(found), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: np.clip(np.sum(counts > 1), 1, most_ngrams)]
        kept = commonest[in_lookup_order(hashes[commonest])]
        return cls(
            characters=characters,
            words=words,
            hashes=tuple(hashes[kept].tolist()),
            counts=tuple(counts[kept].tolist()),
            texts=len(sample),
        )

    @property
    def runs(self) -> int:
        return LONGEST_RUN * self.characters

    @property
    def idf(self) -> np.ndarray:
        return 1 + np.log((1 + self.texts) / (1 + np.array(self.counts)))

    def places(self, texts: tf.Tensor) -> tf.Tensor:
        return look_up(tf.concat(ngram_hashes(texts, self.characters, self.words), axis=1), self.hashes)


class TextEncoder(Encoder):
    needs_sample: ClassVar[bool] = True

    vocabularies: dict[str, Vocabulary]
    embedding_size: int
    dropout: float
    gain: float

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.io.decode_raw(values, tf.uint8, fixed_length=item.shape[0]), [None, *item.shape])

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        size = data.text.embedding_size
        most_ngrams = data.text.most_bytes // len(inputs) // (2 * size + _BYTES_BESIDE_AN_EMBEDDING)
        vocabularies = {item.name: Vocabulary.fit(data.sample[item.name], max(1, most_ngrams)) for item in inputs}
        return cls(vocabularies=vocabularies, embedding_size=size, dropout=data.text.dropout, gain=data.text.gain)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        def places(raw: Tensors) -> Compact:
            return Compact(tensors={key: each.places(raw[name]) for key, (name, each) in self._by_tensor.items()})

        return places

    def keras_inputs(self) -> dict[str, Any]:
        return {
            key: keras.Input((each.runs + 2 * each.words,), dtype="int32", name=key)
            for key, (_, each) in self._by_tensor.items()
        }

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        vectors = []
        for key, (_, each) in self._by_tensor.items():
            settings = (self.embedding_size, self.dropout, self.gain)
            bag = EmbeddingBag(each.idf, each.runs, *settings, dtype="float32", name=f"prepare_{key}")
            vectors.append(bag(inputs[key]))
        return vectors

    @property
    def _by_tensor(self) -> dict[str, tuple[str, Vocabulary]]:
        """Map the name of each compact tensor to its input's name and vocabulary."""
        return {f"text_{number}": pair for number, pair in enumerate(self.vocabularies.items(), 1)}
