"""Describing any `.tflite` file, and checking whether it runs."""

import lzma
import math
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nighttrain.errors import DataError, StageError
from nighttrain.lite.metadata import BUFFER_NAME, RUNTIME_NAME, read_labels, read_metadata
from nighttrain.lite.runtime import LiteModel
from nighttrain.store import Record
from nighttrain.tasks.foreign import TensorInfo

_BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_LARGEST_TRIAL_BYTES = 100_000_000
_BAD_OFFSETS = (struct.error, IndexError, ValueError, TypeError, KeyError, AttributeError)
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, OverflowError, RuntimeError)


class Inspection(Record):
    size_bytes: int
    signatures: list[str]
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    """The inputs and outputs are those of the first signature, or of the first graph if there is no signature."""
    ops: dict[str, int]
    flex_ops: list[str]
    custom_ops: list[str]
    quantization: str
    min_runtime: str | None
    metadata: dict[str, str | None] | None
    labels: list[str] | None
    runs: bool = False
    error: str | None = None


def inspect_file(path: Path) -> Inspection:
    """Read the file, then run it once on zeros in LiteRT alone."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
    found = describe(content, str(path))
    shapes = {tensor.name: [1 if size is None else size for size in tensor.shape] for tensor in found.inputs}
    try:
        if sum(map(_bytes_of, found.inputs)) > _LARGEST_TRIAL_BYTES:
            raise ValueError(f"its inputs have more than {_LARGEST_TRIAL_BYTES:,} bytes, so it was not tried")
        zeros = {
            tensor.name: np.full(shapes[tensor.name], b"", object)
            if tensor.dtype == "string"
            else np.zeros(shapes[tensor.name], tensor.dtype)
            for tensor in found.inputs
        }
        LiteModel(path.absolute())(zeros)
    except (StageError, TypeError, ValueError) as error:
        return found.model_copy(update={"error": str(error)})
    return found.model_copy(update={"runs": True})


def describe(content: bytes, name: str) -> Inspection:
    if content[4:8] != b"TFL3":
        raise DataError(f"{name}: expected a TFLite model, but the file has no TFLite header. Check the path.")
    try:
        return _describe(content)
    except _BAD_OFFSETS + _BAD_ARCHIVE:
        raise DataError(
            f"{name}: the TFLite file is truncated or damaged: it refers to data beyond its {len(content):,} bytes. "
            "Copy or export it again."
        ) from None


def ops_with_tensors_of(content: bytes, dtypes: Collection[str]) -> set[str]:
    """Return the names of the ops that read or write a tensor of one of these types."""
    model = schema.Model.GetRootAs(content)
    codes = [_op_name(code) for code in _vector(model, "OperatorCodes")]
    return {
        codes[op.OpcodeIndex()]
        for graph in _vector(model, "Subgraphs")
        for op in _vector(graph, "Operators")
        for index in (*_vector(op, "Inputs"), *_vector(op, "Outputs"))
        if index >= 0 and _TYPES[graph.Tensors(index).Type()] in dtypes
    }


def _describe(content: bytes) -> Inspection:
    model = schema.Model.GetRootAs(content)
    buffers = [_buffer(buffer, content) for buffer in _vector(model, "Buffers")]
    codes = [_op_name(code) for code in _vector(model, "OperatorCodes")]
    graphs = _vector(model, "Subgraphs")
    # Each entry takes four bytes. A file that claims more entries than fit has graphs that share one list, and walking
    # that list once for each graph could take very long.
    if 4 * sum(graph.OperatorsLength() + graph.TensorsLength() for graph in graphs) > len(content):
        raise IndexError
    ops = Counter(codes[op.OpcodeIndex()] for graph in graphs for op in _vector(graph, "Operators"))
    custom = sorted(op for op in ops if op not in _BUILTINS.values())
    entries = {entry.Name(): bytes(buffers[entry.Buffer()]) for entry in _vector(model, "Metadata")}
    definitions = _vector(model, "SignatureDefs")
    graph = graphs[definitions[0].SubgraphIndex() if definitions else 0]

    def tensors(side: str) -> list[TensorInfo]:
        if definitions:
            return [_tensor(graph.Tensors(m.TensorIndex()), m.Name()) for m in _vector(definitions[0], side)]
        return [_tensor(tensor, tensor.Name()) for tensor in map(graph.Tensors, _vector(graph, side))]

    types = {
        (_TYPES.get(tensor.Type()), len(buffers[tensor.Buffer()]) > 0)
        for subgraph in graphs
        for tensor in _vector(subgraph, "Tensors")
        if _is_quantized(tensor)
    }
    return Inspection(
        size_bytes=len(content),
        signatures=[(definition.SignatureKey() or b"").decode(errors="replace") for definition in definitions],
        inputs=tensors("Inputs"),
        outputs=tensors("Outputs"),
        ops=dict(sorted(ops.items())),
        flex_ops=[op for op in custom if op.startswith("Flex")],
        custom_ops=[op for op in custom if not op.startswith("Flex")],
        quantization=_quantization(types),
        min_runtime=entries.get(RUNTIME_NAME, b"").rstrip(b"\0").decode(errors="replace") or None,
        metadata=read_metadata(entries[BUFFER_NAME]) if BUFFER_NAME in entries else None,
        labels=read_labels(content),
    )


def _op_name(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    return (code.CustomCode() or b"").decode(errors="replace") or _BUILTINS.get(number, f"builtin {number}")


def _bytes_of(tensor: TensorInfo) -> int:
    item_size = np.dtype(object if tensor.dtype == "string" else tensor.dtype).itemsize
    return item_size * math.prod(size or 1 for size in tensor.shape)


def _vector(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(index) for index in range(getattr(table, f"{field}Length")())]


def _buffer(buffer: Any, content: bytes) -> Any:
    if buffer.Offset() + buffer.Size() > len(content):
        raise IndexError
    return buffer.DataAsNumpy() if buffer.DataLength() else memoryview(content)[buffer.Offset() :][: buffer.Size()]


def _is_quantized(tensor: Any) -> bool:
    return tensor.Type() == schema.TensorType.FLOAT16 or bool(
        tensor.Quantization() and tensor.Quantization().ScaleLength()
    )


def _quantization(types: set[tuple[str | None, bool]]) -> str:
    """Name the file's quantization, given each quantized tensor's type and whether the tensor is a constant."""
    for activations in ("int8", "uint8", "int16"):
        if (activations, False) in types:
            return activations
    weights = {kind for kind, _ in types}
    if weights - {"float16"}:
        return "dynamic"
    return "float16" if weights else "float32"


def _tensor(tensor: Any, name: bytes | None) -> TensorInfo:
    shape = _vector(tensor, "ShapeSignature") or _vector(tensor, "Shape")
    scaled = tensor.Quantization() if tensor.Quantization() and tensor.Quantization().ScaleLength() else None
    return TensorInfo(
        name=(name or b"").decode(errors="replace"),
        dtype=_TYPES[tensor.Type()],
        shape=[None if size < 0 else size for size in shape],
        quantization=(scaled.Scale(0), scaled.ZeroPoint(0)) if scaled else None,
    )
