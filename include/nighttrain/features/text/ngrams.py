"""From UTF-8 bytes to the hashes of a text's n-grams, in ops that TFLite has built in.

A text is read as its runs of one to four characters, its words, and its pairs of words. Characters need no word
boundaries, so they serve Chinese and Thai, and they are robust to typos and inflection. All arithmetic stays within
int32, which every platform computes in the same way. A hash of 0 stands for no n-gram.
"""

import unicodedata
from functools import cache

import numpy as np
import tensorflow as tf

from nighttrain.features.hashing import mix

LONGEST_RUN = 4

_SPACE = ord(" ")
_FOLDED_UP_TO = 0x3100
"""The alphabets that have case, and the usual punctuation, are below this code point."""
_FULL_WIDTH, _EMOJI = range(0xFF01, 0xFF5F), range(0x1F000, 0x20000)
_CODE_POINTS, _PAGE = 0x110000, 1024
_PRIME = 32_749  # The product of two numbers below it fits into an int32.
_PLACES_IN_A_WORD = 32


def ngram_hashes(text: tf.Tensor, characters: int, words: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the hashes of the runs and of the words, for texts of the shape (rows, bytes).

    Only so many characters and words are read of each text.
    """
    # A zero counts as a space, so the first and the last word look like any other.
    signed = _folded(_code_points(tf.pad(tf.cast(text, tf.int32), [[0, 0], [1, 1]])))
    is_space = tf.equal(signed, _SPACE)
    repeats_a_space = tf.logical_and(is_space, _previous(_as_int(is_space)) > 0)
    is_kept = _as_int(tf.logical_and(tf.not_equal(signed, 0), tf.logical_not(repeats_a_space)))
    signed = _summed_by_place(signed * is_kept, tf.cumsum(is_kept, axis=1, exclusive=True), characters)

    codes = tf.maximum(signed, -signed)
    low_table, high_table = (_random((size, LONGEST_RUN), 2**28, size) for size in (_PAGE, _CODE_POINTS // _PAGE))
    hashes = tf.gather(low_table, codes % _PAGE) + tf.gather(high_table, codes // _PAGE)
    by_place = tf.unstack(hashes, axis=2)
    return _run_hashes(by_place, _as_int(codes > 0)), _word_hashes(by_place, _as_int(signed > _SPACE), words)


def _code_points(text: tf.Tensor) -> tf.Tensor:
    """Decode UTF-8. A character's first byte gets its code point, and its other bytes get -1."""
    first = np.arange(256)
    following = np.select([first >= 0xF0, first >= 0xE0, first >= 0xC0], [3, 2, 1], 0)
    own_bits = np.where(following, first % 2 ** (6 - following) * 64**following, np.where(first < 0x80, first, -1))
    codes, payload = tf.gather(own_bits.astype(np.int32), text), text % 64
    for step in (1, 2, 3):
        factors = np.where(following >= step, 64 ** np.maximum(following - step, 0), 0)
        codes += tf.gather(factors.astype(np.int32), text) * _later(payload, step)
    return tf.minimum(codes, _CODE_POINTS - 1)


def _folded(codes: tf.Tensor) -> tf.Tensor:
    """Fold case and width. Every kind of space becomes the plain one, a symbol becomes negative, and -1 becomes 0."""
    codes -= _is_in(codes, _FULL_WIDTH) * (_FULL_WIDTH.start - ord("!"))
    from_table = tf.gather(_folding_table(), tf.minimum(codes + 1, _FOLDED_UP_TO))
    return tf.where(codes < _FOLDED_UP_TO, from_table, codes * (1 - 2 * _is_in(codes, _EMOJI)))


@cache
def _folding_table() -> np.ndarray:
    def folded(character: str) -> int:
        category = unicodedata.category(character)
        if category[0] == "Z" or category == "Cc":
            return _SPACE
        plain = "'" if character == "\N{RIGHT SINGLE QUOTATION MARK}" else character.casefold()[0]
        return ord(plain) if category[0] in "LMN" else -ord(plain)

    return np.array([0, *(folded(chr(code)) for code in range(_FOLDED_UP_TO))], np.int32)


def _run_hashes(by_place: list[tf.Tensor], is_present: tf.Tensor) -> tf.Tensor:
    """A run's hash is the sum of a random number for each of its characters at its place: tabulation hashing."""
    total, runs = tf.zeros_like(is_present), []
    for place, hashes in enumerate(by_place):
        total += _later(hashes, place)
        runs.append(total * _later(is_present, place))
    return tf.concat(runs, axis=1)


def _word_hashes(by_place: list[tf.Tensor], is_letter: tf.Tensor, words: int) -> tf.Tensor:
    """A word's hash has two halves. Each is a sum over its letters, with a random factor for each place."""
    begins = is_letter * (1 - _previous(is_letter))
    word = tf.maximum(tf.cumsum(begins, axis=1) - 1, 0)
    positions = np.arange(is_letter.shape[1], dtype=np.int32)
    starts = _summed_by_place(begins * positions, word, words)
    own_start = tf.gather(tf.reshape(starts, [-1]), _row_numbers(word) * words + tf.minimum(word, words - 1))
    place = (positions - own_start) % _PLACES_IN_A_WORD
    is_word = _as_int(_summed_by_place(begins, word, words) > 0)

    single, pair = tf.zeros_like(is_word), tf.zeros_like(is_word)
    for half, hashes in enumerate(by_place[:2]):
        factors = tf.gather(_random((_PLACES_IN_A_WORD,), _PRIME, half), place)
        total = _summed_by_place(hashes % _PRIME * factors % _PRIME * is_letter, word, words) % _PRIME
        single = single * _PRIME + total
        pair = pair * _PRIME + (total * int(_random((1,), _PRIME, 2 + half)[0]) + _later(total, 1)) % _PRIME
    return tf.concat([single * is_word, pair * _later(is_word, 1)], axis=1)


def _summed_by_place(values: tf.Tensor, places: tf.Tensor, size: int) -> tf.Tensor:
    """Add up the values that have the same place in their row. Those from the place `size` on are dropped."""
    indices = _row_numbers(places) * (size + 1) + tf.minimum(places, size)
    sums = tf.scatter_nd(tf.reshape(indices, [-1, 1]), tf.reshape(values, [-1]), tf.shape(places)[:1] * (size + 1))
    return tf.reshape(sums, [-1, size + 1])[:, :size]


def _row_numbers(rows: tf.Tensor) -> tf.Tensor:
    return tf.range(tf.shape(rows)[0])[:, None]


def _later(values: tf.Tensor, steps: int) -> tf.Tensor:
    """Give each position the value that comes so many steps after it, or 0."""
    return tf.pad(values[:, steps:], [[0, 0], [0, steps]]) if steps else values


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values[:, :-1], [[0, 0], [1, 0]])


def _is_in(codes: tf.Tensor, span: range) -> tf.Tensor:
    return _as_int(tf.logical_and(codes >= span.start, codes < span.stop))


def _as_int(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(condition, tf.int32)


def _random(shape: tuple[int, ...], limit: int, seed: int) -> np.ndarray:
    """Return numbers from 1 to below the limit. Stored vocabularies rely on them, so they must never change."""
    counters = np.arange(1, np.prod(shape) + 1, dtype=np.uint64) + np.uint64(seed << 32)
    return (1 + mix(counters) % np.uint64(limit - 1)).astype(np.int32).reshape(shape)
