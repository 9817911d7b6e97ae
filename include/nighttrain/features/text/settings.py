"""The choices that a recipe makes for the encoder of text."""

from nighttrain.store import Record


class TextSettings(Record):
    embedding_size: int = 16
    dropout: float = 0.8
    """The share of a text's n-grams that is left out in each training step."""
    gain: float = 1.0
    """The text's vector is multiplied by this. Beside other columns, it must reach their size before they overfit."""
    most_bytes: int = 4_400_000
    """All vocabularies together take at most this much of a float16 file."""
