"""The backbones that Nighttrain knows by name, and how large a file each makes. This imports no TensorFlow."""

from dataclasses import dataclass
from itertools import pairwise

from nighttrain.errors import SpecError, listing
from nighttrain.spec import Spec

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"


@dataclass(frozen=True)
class MobileNetwork:
    parameters: int
    takes_raw_pixels: bool
    """Whether it takes values from 0 to 255. The others take them from -1 to 1."""


MOBILE_NETWORKS = {
    "EfficientNetV2B0": MobileNetwork(5_919_312, takes_raw_pixels=True),
    "EfficientNetB0": MobileNetwork(4_049_571, takes_raw_pixels=True),
    "MobileNet": MobileNetwork(3_228_864, takes_raw_pixels=False),
    "MobileNetV3Large": MobileNetwork(2_996_352, takes_raw_pixels=True),
    "MobileNetV2": MobileNetwork(2_257_984, takes_raw_pixels=False),
    "MobileNetV3Small": MobileNetwork(939_120, takes_raw_pixels=True),
}
"""These are from keras.applications, and have its names."""

RESNET_BLOCKS = 8
RESNET_PARAMETERS = {8: 11_186_112, 7: 6_463_424, 6: 2_787_264, 5: 1_605_568, 4: 684_992, 3: 389_056, 2: 158_144}
"""The size of a ResNet-18 that is cut off after so many of its blocks."""

_FEATURES = 512
_BYTES_BESIDE_THE_WEIGHTS = 40_000
_GROWTH_IN_8_BITS = 1.03
"""Each channel also has a scale and a bias."""


def mobile_name(backbone: str | None) -> str | None:
    """Return Keras's spelling, if this names one of its mobile networks."""
    plain = (backbone or "").casefold().replace("_", "")
    return next((name for name in MOBILE_NETWORKS if name.casefold() == plain), None)


def blocks_that_fit(spec: Spec, outputs: int) -> int:
    """Return the most blocks of the default backbone that fit into `export.max_size_mb`, or raise SpecError."""
    for blocks, parameters in RESNET_PARAMETERS.items():
        if _megabytes(spec, parameters, outputs) <= spec.export.max_size_mb:
            return blocks
    raise _too_large(spec, "the smallest pretrained model", min(RESNET_PARAMETERS.values()), outputs)


def require_fit(spec: Spec, backbone: str, parameters: int, outputs: int) -> None:
    """A backbone that the spec names is never cut short."""
    if _megabytes(spec, parameters, outputs) > spec.export.max_size_mb:
        raise _too_large(spec, f"the backbone {backbone}", parameters, outputs)


def _megabytes(spec: Spec, parameters: int, outputs: int, in_8_bits: bool = False) -> float:
    """Estimate the smallest variant that export would make. By default it turns to 8 bits where 16 do not fit."""
    variants = spec.export.quantization or ["int8"]
    bytes_each = {"float32": 4.0, "float16": 2.0}
    smallest = _GROWTH_IN_8_BITS if in_8_bits else min(bytes_each.get(name, _GROWTH_IN_8_BITS) for name in variants)
    widths = [_FEATURES, *(spec.model.hidden or ()), max(outputs, 1)]
    dense = sum(before * after for before, after in pairwise(widths))
    return ((parameters + dense) * smallest + _BYTES_BESIDE_THE_WEIGHTS) / 1e6


def _too_large(spec: Spec, what: str, parameters: int, outputs: int) -> SpecError:
    limit, size = spec.export.max_size_mb, _megabytes(spec, parameters, outputs)
    ways = [f"raise it to {1.01 * size:.3g}"]
    if _megabytes(spec, parameters, outputs, in_8_bits=True) <= limit:
        ways.append("add int8 to export.quantization")
    if spec.model.backbone and _megabytes(spec, min(RESNET_PARAMETERS.values()), outputs) <= limit:
        ways.append("remove model.backbone, so that the default one is cut to fit")
    fitting = [name for name, each in MOBILE_NETWORKS.items() if _megabytes(spec, each.parameters, outputs) <= limit]
    if fitting:
        ways.append(f"set model.backbone to one of {listing(fitting)}")
    return SpecError(
        f"{spec.file.name}: export.max_size_mb is {limit:g}, and {what} needs about {size:.3g} MB. "
        f"Either {', or '.join(ways)}."
    )
