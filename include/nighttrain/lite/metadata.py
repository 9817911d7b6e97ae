"""The metadata that Android Studio and the Task Library read from inside a `.tflite`.

It is a second flatbuffer, kept in a buffer named TFLITE_METADATA, with its label files in a zip archive at the end of
the file. No maintained writer installs beside TensorFlow, so the few tables needed are built here, by field number.
"""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers.table import Table

from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.tasks.base.outputs import OutputInfo
from nighttrain.tasks.signature import ModelSummary

BUFFER_NAME, RUNTIME_NAME = b"TFLITE_METADATA", b"min_runtime_version"
LABELS = "labels.txt"

_FEATURE, _IMAGE, _BOUNDING_BOX = 1, 2, 3  # ContentProperties
_GREY, _RGB = 2, 1  # ColorSpaceType
_NORMALIZATION = 1  # ProcessUnitOptions
_BOUNDARIES = 1  # BoundingBoxType
_DESCRIPTIONS, _AXIS_LABELS, _VALUE_LABELS = 1, 2, 3  # AssociatedFileType
_LARGEST_LABEL_FILE = 10_000_000


class _AligningBuilder(flatbuffers.Builder):
    """Aligns weights to 16 bytes, as the converter does, so that a phone can use them without copying."""

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == np.uint8:
            self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)


def with_metadata(
    content: bytes, name: str, model: ModelSummary, portable: bool, lowest_runtime: tuple[int, ...]
) -> bytes:
    """Return the file with its metadata and labels added, and its minimum runtime raised to `lowest_runtime`."""
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    # The quantizer stores larger weights after the flatbuffer, which old runtimes cannot read.
    for buffer in file.buffers:
        if buffer.size:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    definition = file.signatureDefs[0]
    graph = file.subgraphs[definition.subgraphIndex]
    inputs = {entry.tensorIndex: entry.name.decode() for entry in definition.inputs}
    outputs = {entry.tensorIndex: entry.name.decode() for entry in definition.outputs}
    input_names, output_names = [inputs[i] for i in graph.inputs], [outputs[i] for i in graph.outputs]
    described = _describe(name, model, portable, input_names, output_names)
    file.buffers.append(schema.BufferT(data=np.frombuffer(described, np.uint8)))
    file.metadata.append(schema.MetadataT(name=BUFFER_NAME, buffer=len(file.buffers) - 1))
    for buffer in (file.buffers[entry.buffer] for entry in file.metadata if entry.name == RUNTIME_NAME):
        stated = tuple(int(part) for part in bytes(buffer.data).rstrip(b"\0").split(b".") if part.isdigit())
        version = ".".join(map(str, max(stated, lowest_runtime)))
        buffer.data = np.frombuffer(version.encode().ljust(16, b"\0"), np.uint8)

    builder = _AligningBuilder(len(content))
    builder.Finish(file.Pack(builder), b"TFL3")
    packed = io.BytesIO(builder.Output())
    if labels := model.signature.task.labels_text:
        with zipfile.ZipFile(packed, "a") as archive:
            # The entry has no timestamp, so the same model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(LABELS), labels)
    return packed.getvalue()


def read_metadata(buffer: bytes) -> dict[str, str | None]:
    root = Table(buffer, int.from_bytes(buffer[:4], "little"))
    fields = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
    offsets = {name: root.Offset(4 + 2 * number) for name, number in fields.items()}
    return {name: root.String(root.Pos + at).decode(errors="replace") if at else None for name, at in offsets.items()}


def read_labels(content: bytes) -> list[str] | None:
    """Return the lines of the first text file that is packed into the model, or None if there is none."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        texts = [m for m in archive.infolist() if m.filename.endswith(".txt") and m.file_size <= _LARGEST_LABEL_FILE]
        return archive.read(texts[0]).decode(errors="replace").splitlines() if texts else None


def _describe(name: str, model: ModelSummary, portable: bool, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    signature = model.signature
    task, by_name = signature.task, {item.name: item for item in signature.all_inputs}
    described = task.describe_outputs()
    # The keys are SubGraphMetadata's fields: 2 the inputs, 3 the outputs and 4 the associated files.
    graph = {
        2: [_input(by_name[key], signature.timezone, portable) for key in inputs],
        3: [_output(key, described[key]) for key in outputs],
    }
    if task.class_names and not any(6 in tensor for tensor in graph[3]):  # Field 6 is a tensor's associated files.
        graph[4] = [_label_file(_DESCRIPTIONS)]
    description = f"{task.purpose(signature.label)} ({task.kind}). Made by Nighttrain."
    builder = flatbuffers.Builder(1024)
    builder.Finish(_build(builder, {0: name, 1: description, 2: model.id, 3: [graph], 7: "1.0.0"}), b"M001")
    return bytes(builder.Output())


def _input(item: Input, timezone: str, portable: bool) -> dict[int, Any]:
    kind = input_type_of(item)
    meaning = kind.tensor(item, portable).meaning.format(timezone=timezone)
    tensor: dict[int, Any] = {0: item.name, 1: f"{item.column}: {meaning}" if item.column else meaning}
    if kind.holds != "pixels":
        return tensor | {3: {0: _FEATURE, 1: {}}}
    # The model scales its own pixels, so the normalisation asked of the app changes nothing.
    zero, one, maximum = (np.array([value], np.float32) for value in (0, 1, 255))
    return tensor | {3: _image(item.shape), 4: [{0: _NORMALIZATION, 1: {0: zero, 1: one}}], 5: {0: maximum, 1: zero}}


def _output(name: str, output: OutputInfo) -> dict[int, Any]:
    tensor: dict[int, Any] = {0: name, 1: str(output), 3: {0: _FEATURE, 1: {}}}
    if output.holds == "pixels":
        tensor[3] = _image(output.shape)
    elif output.holds == "boxes":  # `edges` gives the positions of left, top, right and bottom along `axis`.
        edges, axis = np.array([1, 0, 3, 2], np.uint32), len(output.shape)
        tensor[3] = {0: _BOUNDING_BOX, 1: {0: edges, 1: _BOUNDARIES}, 2: {0: np.int32(axis), 1: np.int32(axis)}}
    elif output.holds != "values":
        tensor[6] = [_label_file(_AXIS_LABELS if output.has_one_for_each_class else _VALUE_LABELS)]
    return tensor


def _image(shape: tuple[int, ...]) -> dict[int, Any]:
    return {0: _IMAGE, 1: {0: _RGB if shape[2] == 3 else _GREY}}


def _label_file(kind: int) -> dict[int, Any]:
    return {0: LABELS, 1: "The name of each class, in order.", 2: kind}


def _build(builder: flatbuffers.Builder, value: Any) -> int:
    """Write a value to the flatbuffer, and return its offset.

    A mapping becomes a table whose keys are field numbers, a list becomes a vector of tables, and a plain integer
    becomes a one-byte enum.
    """
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if not isinstance(value, Mapping):
        items = [_build(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {n: _build(builder, field) for n, field in value.items() if not isinstance(field, int | np.int32)}
    builder.StartObject(max(value, default=-1) + 1)
    for number, field in value.items():
        if number in children:
            builder.PrependUOffsetTRelativeSlot(number, children[number], 0)
        elif isinstance(field, np.int32):
            builder.PrependInt32Slot(number, int(field), 0)
        else:
            builder.PrependUint8Slot(number, field, 0)
    return builder.EndObject()
