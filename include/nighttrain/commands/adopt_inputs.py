"""Working out how the inputs and outputs of a model made elsewhere fit a pipeline's columns."""

import math
import re
from collections.abc import Sequence

from nighttrain.errors import SpecError, listing, quote
from nighttrain.features.image import IMAGE, IMAGE_COLUMN, image_input
from nighttrain.features.inputs import inputs_for
from nighttrain.features.registry import COLUMN_TYPES, any_bulky, input_type_of
from nighttrain.features.schema import Column, Input
from nighttrain.tasks.foreign import InputMapping, TensorInfo

_PIXEL_RANGES = ((0.0, 255.0), (0.0, 1.0), (-1.0, 1.0))


def possible_wirings(
    tensors: Sequence[TensorInfo], features: Sequence[Column]
) -> tuple[tuple[Input, ...], list[tuple[InputMapping, ...]]]:
    """The inputs that we feed, and each way in which the model might take them. `features` is in the file's order."""
    if any(tensor.shape[:1] not in ([None], [1]) for tensor in tensors):
        raise SpecError(f"Each input must take one row or any number of rows, and the model has {_described(tensors)}.")
    if list(features) == [IMAGE_COLUMN]:
        return _for_images(tensors)
    if any_bulky(features):
        raise SpecError("A model that takes columns beside its image cannot be adopted. Remove data.with_image.")

    ours = inputs_for(features, {})
    by_name = {_plain(name): item for item in ours for name in (item.column, item.name)}
    if all(_plain(tensor.name) in by_name for tensor in tensors):
        chosen = tuple(by_name[_plain(tensor.name)] for tensor in tensors)
        for tensor, item in zip(tensors, chosen, strict=True):
            if (tensor.dtype == "string") != (input_type_of(item).dtype == "string"):
                raise SpecError(
                    f"The model takes {quote(tensor.name)} as {tensor.dtype}, "
                    f"and that column is read as a {item.type}. "
                    "Set its type in data.types."
                )
        return chosen, [
            tuple(InputMapping(tensor=t, sources=(item.name,)) for t, item in zip(tensors, chosen, strict=True))
        ]

    numbers = tuple(item for item in ours if COLUMN_TYPES[item.type].is_numeric)
    if len(tensors) == 1 and math.prod(size or 0 for size in tensors[0].shape[1:]) == len(numbers):
        return numbers, [(InputMapping(tensor=tensors[0], sources=tuple(item.name for item in numbers)),)]
    raise SpecError(
        f"The model's inputs are {_described(tensors)}. Expected inputs named for the columns "
        f"({listing(column.name for column in features)}), or one that takes all {len(numbers)} number columns in the "
        "file's order. Wrap the model so that it takes the raw columns, with its preprocessing inside."
    )


def main_output(tensors: Sequence[TensorInfo]) -> TensorInfo:
    scores = [tensor for tensor in tensors if tensor.dtype.startswith("float") or tensor.quantization]
    named = [tensor for tensor in scores if re.match("prob|predict|score", tensor.name, re.IGNORECASE)]
    if len(named or scores) != 1:
        raise SpecError(f"Expected one output of scores or predictions, and the model has {_described(tensors)}.")
    return (named or scores)[0]


def _for_images(tensors: Sequence[TensorInfo]) -> tuple[tuple[Input, ...], list[tuple[InputMapping, ...]]]:
    shape = tuple(size or 0 for size in [*tensors[0].shape[1:], 1][:3])
    if len(tensors) != 1 or len(shape) != 3 or 0 in shape or shape[2] not in (1, 3):
        raise SpecError(
            f"Expected one input of the shape [rows, height, width, 1 or 3], and the model has {_described(tensors)}."
        )
    ranges = [None] if tensors[0].dtype == "uint8" else _PIXEL_RANGES
    wirings = [(InputMapping(tensor=tensors[0], sources=(IMAGE,), pixel_range=scale),) for scale in ranges]
    return (image_input(shape),), list(wirings)


def _plain(name: str) -> str:
    return re.sub(r"^serving_default_|:0$|[\W_]", "", name).casefold()


def _described(tensors: Sequence[TensorInfo]) -> str:
    return ", ".join(f"{quote(tensor.name)} ({tensor.dtype} {tensor.shape})" for tensor in tensors[:12])
