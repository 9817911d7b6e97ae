"""Working out how the inputs and outputs of a model made elsewhere fit a pipeline's columns."""

import math
import re
from collections.abc import Sequence

from nighttrain.errors import SpecError, listing, quote
from nighttrain.features.image import IMAGE, IMAGE_COLUMN, image_input
from nighttrain.features.inputs import inputs_for
from nighttrain.features.registry import COLUMN_TYPES, any_bulky, input_type_of
from nighttrain.features.schema import Column, Input
from nighttrain.features.text import TextType
from nighttrain.tasks.foreign import InputMapping, TensorInfo

_PIXEL_RANGES = ((0.0, 255.0), (0.0, 1.0), (-1.0, 1.0))


def possible_mappings(
    tensors: Sequence[TensorInfo], features: Sequence[Column]
) -> tuple[tuple[Input, ...], list[tuple[InputMapping, ...]]]:
    """Return the pipeline's inputs, and each way in which they might map to the model's tensors.

    `features` must be in the order of the data file's columns.
    """
    if any(tensor.shape[:1] not in ([None], [1]) for tensor in tensors):
        raise SpecError(f"Each input must take one row or any number of rows, and the model has {_describe(tensors)}.")
    if list(features) == [IMAGE_COLUMN]:
        return _for_images(tensors)
    if any_bulky(features):
        raise SpecError(
            "A model that takes columns in addition to its image cannot be adopted. Remove data.with_image."
            if IMAGE_COLUMN in features
            else "A model of audio or of sensor windows cannot be adopted. Let the first run make the first release."
        )

    inputs = inputs_for(features, {})
    by_name = {_normalized(name): item for item in inputs for name in (item.column, item.name)}
    if all(_normalized(tensor.name) in by_name for tensor in tensors):
        chosen = tuple(by_name[_normalized(tensor.name)] for tensor in tensors)
        for tensor, item in zip(tensors, chosen, strict=True):
            if (tensor.dtype == "string") != (input_type_of(item).dtype == "string") or item.type == TextType.name:
                raise SpecError(
                    f"The model takes {quote(tensor.name)} as {tensor.dtype}, "
                    f"and that column is read as a {item.type}. "
                    "Set its type in data.types."
                )
        mapping = tuple(
            InputMapping(tensor=tensor, sources=(item.name,)) for tensor, item in zip(tensors, chosen, strict=True)
        )
        return chosen, [mapping]

    numbers = tuple(item for item in inputs if COLUMN_TYPES[item.type].is_numeric)
    if len(tensors) == 1 and math.prod(size or 0 for size in tensors[0].shape[1:]) == len(numbers):
        return numbers, [(InputMapping(tensor=tensors[0], sources=tuple(item.name for item in numbers)),)]
    raise SpecError(
        f"The model's inputs are {_describe(tensors)}. Expected inputs named for the columns "
        f"({listing(column.name for column in features)}), or one that takes all {len(numbers)} number columns in the "
        "file's order. Wrap the model so that it takes the raw columns, with its preprocessing inside."
    )


def main_output(tensors: Sequence[TensorInfo]) -> TensorInfo:
    scores = [tensor for tensor in tensors if tensor.dtype.startswith("float") or tensor.quantization]
    named = [tensor for tensor in scores if re.match("prob|predict|score", tensor.name, re.IGNORECASE)]
    if len(named or scores) != 1:
        raise SpecError(f"Expected one output of scores or predictions, and the model has {_describe(tensors)}.")
    return (named or scores)[0]


def _for_images(tensors: Sequence[TensorInfo]) -> tuple[tuple[Input, ...], list[tuple[InputMapping, ...]]]:
    shape = tuple(size or 0 for size in [*tensors[0].shape[1:], 1][:3])
    if len(tensors) != 1 or len(shape) != 3 or 0 in shape or shape[2] not in (1, 3):
        raise SpecError(
            f"Expected one input of the shape [rows, height, width, 1 or 3], and the model has {_describe(tensors)}."
        )
    ranges = [None] if tensors[0].dtype == "uint8" else _PIXEL_RANGES
    mappings = [(InputMapping(tensor=tensors[0], sources=(IMAGE,), pixel_range=scale),) for scale in ranges]
    return (image_input(shape),), list(mappings)


def _normalized(name: str) -> str:
    return re.sub(r"^serving_default_|:0$|[\W_]", "", name).casefold()


def _describe(tensors: Sequence[TensorInfo]) -> str:
    return ", ".join(f"{quote(tensor.name)} ({tensor.dtype} {tensor.shape})" for tensor in tensors[:12])
