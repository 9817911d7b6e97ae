"""The small networks that need no pretrained weights."""

from collections.abc import Sequence
from typing import Any

import keras


def mlp(features: Any, hidden: Sequence[int], dropout: float) -> Any:
    for index, width in enumerate(hidden, 1):
        features = keras.layers.Dense(width, activation="relu", name=f"dense_{index}")(features)
        if dropout:
            features = keras.layers.Dropout(dropout, name=f"dropout_{index}")(features)
    return features


def cnn(features: Any) -> Any:
    """Apply convolutions, and halve the picture between them until little of it is left."""
    block = 0
    while block < 3 or min(features.shape[1:3]) > 7:
        block += 1
        filters = min(16 * 2**block, 64 if block < 4 else 128)
        features = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False, name=f"conv_{block}")(features)
        if min(features.shape[1:3]) > 7:  # Pooling comes first, so that the next layers have less work.
            features = keras.layers.MaxPooling2D(name=f"pool_{block}")(features)
        # The usual momentum, 0.99, leaves the statistics far behind on a small data set.
        features = keras.layers.BatchNormalization(momentum=0.9, name=f"norm_{block}")(features)
        features = keras.layers.ReLU(name=f"relu_{block}")(features)
    return keras.layers.Flatten(name="flatten")(features)


def side_by_side(vectors: Sequence[Any], name: str, dtype: str | None = None) -> Any:
    return vectors[0] if len(vectors) == 1 else keras.layers.Concatenate(dtype=dtype, name=name)(list(vectors))
