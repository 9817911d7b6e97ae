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

from nighttrain.tasks.signature import MEANINGS, Input, ModelSummary

BUFFER_NAME, RUNTIME_NAME = b"TFLITE_METADATA", b"min_runtime_version"
LABELS = "labels.txt"

_FEATURE, _IMAGE = 1, 2  # ContentProperties
_GREY, _RGB = 2, 1  # ColorSpaceType
_NORMALIZATION = 1  # ProcessUnitOptions
_AXIS_LABELS = 2  # AssociatedFileType
_LARGEST_LABEL_FILE = 10_000_000


class _Aligning(flatbuffers.Builder):
    """Puts weights on 16-byte boundaries, as the converter does, so that a phone can use them where they lie."""

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == np.uint8:
            self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)


def with_metadata(content: bytes, name: str, model: ModelSummary, lowest_runtime: tuple[int, ...]) -> bytes:
    """The file with its metadata and labels, and asking for no runtime below `lowest_runtime`."""
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    for (
        buffer
    ) in file.buffers:  # The quantizer stores larger weights after the flatbuffer, which old runtimes cannot read.
        if buffer.size:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    definition = file.signatureDefs[0]
    graph = file.subgraphs[definition.subgraphIndex]
    inputs, outputs = (
        {m.tensorIndex: m.name.decode() for m in side} for side in (definition.inputs, definition.outputs)
    )
    described = _describe(name, model, [inputs[i] for i in graph.inputs], [outputs[i] for i in graph.outputs])
    file.buffers.append(schema.BufferT(data=np.frombuffer(described, np.uint8)))
    file.metadata.append(schema.MetadataT(name=BUFFER_NAME, buffer=len(file.buffers) - 1))
    for buffer in (file.buffers[entry.buffer] for entry in file.metadata if entry.name == RUNTIME_NAME):
        stated = tuple(int(part) for part in bytes(buffer.data).rstrip(b"\0").split(b".") if part.isdigit())
        buffer.data = np.frombuffer(".".join(map(str, max(stated, lowest_runtime))).encode().ljust(16, b"\0"), np.uint8)

    builder = _Aligning(len(content))
    builder.Finish(file.Pack(builder), b"TFL3")
    packed = io.BytesIO(builder.Output())
    if labels := model.signature.task.labels_text:
        with zipfile.ZipFile(packed, "a") as archive:
            archive.writestr(
                zipfile.ZipInfo(LABELS), labels
            )  # Without a time, so that the same model gives the same bytes.
    return packed.getvalue()


def read_metadata(buffer: bytes) -> dict[str, str | None]:
    root = Table(buffer, int.from_bytes(buffer[:4], "little"))
    fields = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
    offsets = {name: root.Offset(4 + 2 * number) for name, number in fields.items()}
    return {name: root.String(root.Pos + at).decode(errors="replace") if at else None for name, at in offsets.items()}


def read_label_files(content: bytes) -> dict[str, list[str]]:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        texts = [m for m in archive.infolist() if m.filename.endswith(".txt") and m.file_size <= _LARGEST_LABEL_FILE]
        return {m.filename: archive.read(m).decode(errors="replace").splitlines() for m in texts[:20]}


def _describe(name: str, model: ModelSummary, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    signature = model.signature
    by_name, meanings = {item.name: item for item in signature.inputs}, signature.task.describe_outputs()
    labelled = next(iter(meanings)) if signature.task.class_names else None
    label_file = {0: LABELS, 1: "The name of each class, in order.", 2: _AXIS_LABELS}
    graph = {
        2: [_input(by_name[key], signature.timezone) for key in inputs],
        3: [
            {0: key, 1: meanings[key], 3: {0: _FEATURE, 1: {}}} | ({6: [label_file]} if key == labelled else {})
            for key in outputs
        ],
    }
    about = f"Predicts {signature.label} ({signature.task.kind}). Made by Nighttrain."
    builder = flatbuffers.Builder(1024)
    builder.Finish(_build(builder, {0: name, 1: about, 2: model.id, 3: [graph], 7: "1.0.0"}), b"M001")
    return bytes(builder.Output())


def _input(item: Input, timezone: str) -> dict[int, Any]:
    tensor: dict[int, Any] = {0: item.name, 1: f"{item.column}: {MEANINGS[item.type].format(timezone=timezone)}"}
    if item.type != "image":
        return tensor | {3: {0: _FEATURE, 1: {}}}
    # The model scales its own pixels, so the normalisation asked of the app changes nothing.
    zero, one, most = (np.array([value], np.float32) for value in (0, 1, 255))
    content = {0: _IMAGE, 1: {0: _RGB if item.shape[2] == 3 else _GREY}}
    return tensor | {3: content, 4: [{0: _NORMALIZATION, 1: {0: zero, 1: one}}], 5: {0: most, 1: zero}}


def _build(builder: flatbuffers.Builder, value: Any) -> int:
    """A mapping is a table, by field number; a list a vector of tables; an integer a one-byte enum."""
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
    children = {number: _build(builder, field) for number, field in value.items() if not isinstance(field, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for number, field in value.items():
        if number in children:
            builder.PrependUOffsetTRelativeSlot(number, children[number], 0)
        else:
            builder.PrependUint8Slot(number, field, 0)
    return builder.EndObject()
