"""Converting a SavedModel to a float32 `.tflite` in the TensorFlow worker, and asking TensorFlow about the result."""

import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nighttrain.errors import StageError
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


def _layer_name(error: Any) -> str:
    """Return the layer's name from the op's scope, such as `network_1/functional_1/my_layer_1/Erf@...`."""
    for call in error.location.call:
        scopes = call.name.partition("@")[0].split("/")[:-1]
        inner = [scope for scope in scopes if not re.fullmatch(r"(network|functional|sequential)[\d_]*", scope)]
        if inner:
            return re.sub(r"_\d+$", "", inner[0], count=1)
    return "unknown"
