"""Smaller variants of a float32 `.tflite`, made in the LiteRT worker.

Only the network's own layers are quantized. The converter's switches would also take the preprocessing, where float16
clamps a mean of 81,000 to 65,504 and int8 has 256 steps for values that span nine powers of ten.
"""

import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from nighttrain.lite.interpreter import Arrays
from nighttrain.lite.rewriting import with_embedding_lookups
from nighttrain.worker import LITERT

BITS = {"float32": 32, "float16": 16, "dynamic": 8, "int8": 8, "integer": 8}

# The converter states the runtime that the float file needs. These are the first runtimes that have the kernels that
# each quantization adds.
LOWEST_RUNTIME = {
    "float32": (1, 5, 0),
    "float16": (1, 15, 0),
    "dynamic": (2, 3, 0),
    "int8": (2, 3, 0),
    "integer": (2, 3, 0),
}

_OPS_WITH_WEIGHTS = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D_TRANSPOSE")
_OPS_WITHOUT_WEIGHTS = ("MAX_POOL_2D", "AVERAGE_POOL_2D", "PAD", "ADD", "MEAN")
_NETWORK_SCOPE = r"^(?!.*prepare).*network_\d+/"


def quantize(content: bytes, variant: str, calibration: Sequence[Arrays]) -> bytes:
    return content if variant == "float32" else LITERT.call(_quantize, content, variant, calibration)


def _quantize(content: bytes, variant: str, calibration: Sequence[Arrays]) -> bytes:
    from ai_edge_quantizer import algorithm_manager, qtyping, quantizer

    content = with_embedding_lookups(content)
    recipe = quantizer.Quantizer(content)
    lookup = qtyping.TFLOperationName.EMBEDDING_LOOKUP
    if variant == "float16":
        recipe.add_weight_only_config(".*", lookup, 16, algorithm_key=algorithm_manager.AlgorithmName.FLOAT_CASTING)
    else:
        recipe.add_dynamic_config(".*", lookup, 8, qtyping.QuantGranularity.TENSORWISE)
    for name in _OPS_WITH_WEIGHTS:
        op = qtyping.TFLOperationName[name]
        # One scale for each channel of a dense layer would need a runtime of 2.17 or later.
        granularity = qtyping.QuantGranularity["TENSORWISE" if name == "FULLY_CONNECTED" else "CHANNELWISE"]
        if variant == "float16":
            recipe.add_weight_only_config(".*", op, 16, algorithm_key=algorithm_manager.AlgorithmName.FLOAT_CASTING)
        elif variant == "dynamic":
            recipe.add_dynamic_config(".*", op, 8, granularity)
        else:
            recipe.add_static_config(".*", op, 8, 8, granularity)
    # A spectrogram spans more levels than 8 bits have.
    casting = algorithm_manager.AlgorithmName.FLOAT_CASTING
    recipe.add_weight_only_config("prepare_spectrogram", qtyping.TFLOperationName.CONV_2D, 16, algorithm_key=casting)
    ranges = None
    if variant == "int8":
        for name in _OPS_WITHOUT_WEIGHTS:
            recipe.add_static_config(_NETWORK_SCOPE, qtyping.TFLOperationName[name], 8, 8)
        ranges = _activation_ranges(content, calibration)
    with redirect_stdout(None):
        return bytes(recipe.quantize(ranges, enable_progress_bar=False, enable_progress_report=False).quantized_model)


def _activation_ranges(content: bytes, calibration: Sequence[Arrays]) -> dict[str, dict[str, Any]]:
    """Return the minimum and maximum of each float tensor. The library's own calibrator fails on text inputs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    with warnings.catch_warnings(action="ignore"):
        interpreter = Interpreter(
            model_content=content,
            experimental_preserve_all_tensors=True,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
    run = interpreter.get_signature_runner()
    ranges: dict[str, dict[str, Any]] = {}
    for feed in calibration:
        run(**feed)
        for tensor in interpreter.get_tensor_details():
            if tensor["dtype"] == np.float32 and tensor["name"] and np.all(tensor["shape"]):
                try:
                    values = interpreter.get_tensor(tensor["index"])
                except ValueError:  # A kernel's scratch tensor cannot be read.
                    continue
                seen = ranges.setdefault(tensor["name"], {"min": np.float32("inf"), "max": np.float32("-inf")})
                seen["min"] = np.fmin(seen["min"], values.min(keepdims=True))
                seen["max"] = np.fmax(seen["max"], values.max(keepdims=True))
    return ranges
