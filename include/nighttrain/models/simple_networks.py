"""The small networks that need no pretrained weights."""

from collections.abc import Sequence
from typing import Any

import keras

_SEQUENCE_FILTERS = (64, 64, 96, 96)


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


def sequence_cnn(features: Any) -> Any:
    """Apply convolutions along time, and keep each filter's mean and maximum. It takes (time, channels)."""
    # TFLite has only convolutions of two dimensions, and this spares each layer a reshape.
    features = keras.ops.expand_dims(features, 1)
    for block, filters in enumerate(_SEQUENCE_FILTERS, 1):
        features = keras.layers.Conv2D(filters, (1, 5), padding="same", use_bias=False, name=f"conv_{block}")(features)
        # Long sequences are shortened faster, so that the last layer sees a good part of them.
        pool = 4 if features.shape[2] > 200 else 2
        if block < len(_SEQUENCE_FILTERS) and features.shape[2] >= 8:
            features = keras.layers.MaxPooling2D((1, pool), name=f"pool_{block}")(features)
        features = keras.layers.BatchNormalization(momentum=0.9, name=f"norm_{block}")(features)
        features = keras.layers.ReLU(name=f"relu_{block}")(features)
    pooled = [
        keras.layers.GlobalAveragePooling2D(name="pool_mean"),
        keras.layers.GlobalMaxPooling2D(name="pool_maximum"),
    ]
    return side_by_side([layer(features) for layer in pooled], "pooled")


def side_by_side(vectors: Sequence[Any], name: str, dtype: str | None = None) -> Any:
    return vectors[0] if len(vectors) == 1 else keras.layers.Concatenate(dtype=dtype, name=name)(list(vectors))
