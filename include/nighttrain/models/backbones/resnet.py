"""A ResNet in Keras that takes the weights of timm's and torchvision's, whose names also tell its shape."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from nighttrain.errors import SpecError
from nighttrain.models.backbones import BACKBONE

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

NamedWeights = Mapping[str, np.ndarray]


def resnet(pixels: Any, weights_file: Path | None, stages: Sequence[int] = (), blocks: int | None = None) -> Any:
    """Give the pooled features, or the maps of some stages. Without a file, it is a ResNet-18 with random weights.

    `blocks` cuts the network off after so many of its residual blocks.
    """
    try:
        weights = load_file(weights_file) if weights_file else {}
        inputs = keras.Input(pixels.shape[1:])
        backbone = keras.Model(inputs, _Builder(weights).network(inputs, stages, blocks), name=BACKBONE)
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise SpecError(
            f"model.backbone: expected the weights of a plain ResNet as timm saves them, such as "
            f"timm/resnet18.a1_in1k or timm/resnet50.a1_in1k, and {weights_file} is something else ({error})."
        ) from None
    standard = keras.layers.Rescaling(1 / _DEVIATION, -_MEAN / _DEVIATION, dtype="float32", name="prepare_colours")
    return backbone(standard(pixels))


class _Builder:
    def __init__(self, weights: NamedWeights) -> None:
        self._weights = weights
        self._unused = {name for name in weights if not name.startswith("fc.") and "num_batches" not in name}

    def network(self, x: Any, stages: Sequence[int], blocks: int | None) -> Any:
        x = keras.layers.ReLU()(self._conv(x, "conv1", "bn1", 64, 7, 2))
        x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
        every = [(stage, block) for stage in range(1, 5) for block in range(self._blocks_in(stage))]
        kept = [(stage, block) for stage, block in every[:blocks] if stage <= max(stages, default=4)]
        maps = {}
        for stage, block in kept:
            x = self._block(x, f"layer{stage}.{block}", 32 * 2**stage, 2 if stage > 1 and block == 0 else 1)
            maps[stage] = x
        cut_off = tuple(f"layer{stage}.{block}." for stage, block in every[len(kept) :])
        if unused := [name for name in self._unused if not name.startswith(cut_off)]:
            raise ValueError(f"it also has {min(unused)}")
        return [maps[stage] for stage in stages] or keras.layers.GlobalAveragePooling2D()(x)

    def _blocks_in(self, stage: int) -> int:
        stored = sum(name.startswith(f"layer{stage}.") and name.endswith(".conv1.weight") for name in self._weights)
        return stored if self._weights else 2

    def _block(self, x: Any, name: str, filters: int, stride: int) -> Any:
        steps = [(filters, 3, stride), (filters, 3, 1)]
        if f"{name}.conv3.weight" in self._weights:
            steps = [(filters, 1, 1), (filters, 3, stride), (4 * filters, 1, 1)]
        y = x
        for number, step in enumerate(steps, 1):
            y = self._conv(
                keras.layers.ReLU()(y) if number > 1 else y, f"{name}.conv{number}", f"{name}.bn{number}", *step
            )
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = self._conv(x, f"{name}.downsample.0", f"{name}.downsample.1", y.shape[-1], 1, stride)
        return keras.layers.ReLU()(keras.layers.Add()([x, y]))

    def _conv(self, x: Any, name: str, norm_name: str, filters: int, size: int, stride: int) -> Any:
        if stride > 1 and size > 1:  # PyTorch pads both sides alike, and Keras's "same" does not.
            x = keras.layers.ZeroPadding2D(size // 2)(x)
        padding = "same" if stride == 1 else "valid"
        conv = keras.layers.Conv2D(filters, size, stride, padding, use_bias=False, name=name.replace(".", "_"))
        norm = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=norm_name.replace(".", "_"))
        x = norm(conv(x))
        if self._weights:
            names = [f"{norm_name}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
            conv.set_weights([self._weights[f"{name}.weight"].transpose(2, 3, 1, 0)])
            norm.set_weights([self._weights[part] for part in names])
            self._unused -= {f"{name}.weight", *names}
        return x
