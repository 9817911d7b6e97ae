"""Converting a SavedModel to a `.tflite` in the TensorFlow worker, and asking TensorFlow about the result."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nighttrain.errors import StageError, listing
from nighttrain.lite.interpreter import Arrays
from nighttrain.lite.rewriting import float_ops, with_integer_pixels
from nighttrain.worker import TENSORFLOW, WorkerDied

TIME_LIMIT_SECONDS = 1800


@dataclass(frozen=True)
class Converted:
    content: bytes | None
    """This is None if the model needs Flex ops and they are not allowed."""
    flex_ops: dict[str, str]
    """This maps each TensorFlow op that has no TFLite builtin to the layer that uses it."""


def convert(saved_model: Path, allow_flex: bool) -> Converted:
    try:
        return TENSORFLOW.call_within(TIME_LIMIT_SECONDS, _convert, saved_model, allow_flex)
    except WorkerDied as error:
        raise StageError(
            f"The TFLite converter did not finish with {saved_model}, and nothing was released. {error}\n"
            "If the model is your own, take out its less common layers one by one to find the cause."
        ) from None


def convert_to_integers(saved_model: Path, calibration: Sequence[Arrays]) -> bytes:
    """Return a file in which all arithmetic is on integers. Only its inputs and outputs keep their types."""
    content = with_integer_pixels(TENSORFLOW.call_within(TIME_LIMIT_SECONDS, _to_integers, saved_model, calibration))
    if ops := float_ops(content):
        raise StageError(f"These ops have no integer form: {listing(ops)}. Use int8, which leaves such ops in floats.")
    return content


def analyze_for_gpu(content: bytes) -> list[str]:
    """Return the ops of a file that TensorFlow's analyzer says the GPU delegate would not take."""
    return TENSORFLOW.call(_analyze, content)


def _analyze(content: bytes) -> list[str]:
    import tensorflow as tf

    with redirect_stdout(io.StringIO()) as printed:
        tf.lite.experimental.Analyzer.analyze(model_content=content, gpu_compatibility=True)
    # The analyzer only prints. Each warning follows the line of the op that it is about.
    return re.findall(r"Op#\d+ (\w+)\(.*\n\s*GPU COMPATIBILITY WARNING", printed.getvalue())


def _convert(saved_model: Path, allow_flex: bool) -> Converted:
    import tensorflow as tf

    from nighttrain.models.private_apis import ConverterError

    def attempt(*ops: Any) -> bytes:
        converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, *ops]
        return converter.convert()

    try:
        try:
            return Converted(attempt(), {})
        except ConverterError as refusal:
            flex_ops = {e.operator.name.removeprefix("tf."): _layer_name(e) for e in refusal.errors if e.operator.name}
            if not flex_ops:
                raise
        return Converted(attempt(tf.lite.OpsSet.SELECT_TF_OPS) if allow_flex else None, flex_ops)
    except ConverterError as error:
        first = next((e.error_message for e in error.errors), str(error)).strip().splitlines()[0]
        raise StageError(f"The TFLite converter refused {saved_model}: {first[:600]}") from None


def _to_integers(saved_model: Path, calibration: Sequence[Arrays]) -> bytes:
    import tensorflow as tf

    from nighttrain.models.private_apis import ConverterError, one_scale_for_each_dense_layer

    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: iter(calibration)
    one_scale_for_each_dense_layer(converter)
    # Pixels have 8 bits to begin with. A raw signal spans far more than 256 levels, so it gets activations of 16.
    if any(values.dtype.kind == "f" for values in calibration[0].values()):
        sixteen_bits = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [sixteen_bits, tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        with warnings.catch_warnings(action="ignore"):
            return converter.convert()
    except (ConverterError, RuntimeError, ValueError) as error:
        raise StageError(f"The converter refused it: {str(error).strip().splitlines()[0][:600]}") from None


def _layer_name(error: Any) -> str:
    """Return the layer's name from the op's scope, such as `network_1/functional_1/my_layer_1/Erf@...`."""
    for call in error.location.call:
        scopes = call.name.partition("@")[0].split("/")[:-1]
        inner = [scope for scope in scopes if not re.fullmatch(r"(network|functional|sequential)[\d_]*", scope)]
        if inner:
            return re.sub(r"_\d+$", "", inner[0], count=1)
    return "unknown"
