"""A small `.tflite` that runs, with metadata and labels, spoiled field by field or byte by byte."""

from collections.abc import Iterator
from functools import cache
from random import Random
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from benchmarks.fuzz.inputs import MODEL, Files, hostile
from benchmarks.fuzz.inputs.mutations import overwrite, spoil_bytes, zipped
from nighttrain.lite.metadata import BUFFER_NAME, LABELS, RUNTIME_NAME

_SMALL_FIELDS = {"type", "deprecatedBuiltinCode", "builtinOptionsType", "builtinOptions2Type", "detailsType"}
_SMALL_FIELDS |= {"customOptionsFormat"}


def model(random: Random) -> Files:
    match random.randrange(10):
        case 0 | 1:
            content = packed(_with_spoiled_fields(random, sound_model(random.random() < 0.5)))
        case 2:
            bare = _sound_file(True, labelled=False)
            content = bare + spoil_bytes(random, _sound_file(True)[len(bare) :])
        case 3 | 4:
            content = spoil_bytes(random, _sound_file(random.random() < 0.5))
        case _:
            content = _sound_file(random.random() < 0.5)
            for _ in range(random.choice((1, 2, 4))):
                content = overwrite(random, content)
    return {MODEL: content}


def _with_spoiled_fields(random: Random, file: Any) -> Any:
    for table, name in random.sample(list(_fields(file)), random.choice((1, 1, 2, 3))):
        old = getattr(table, name)
        if isinstance(old, bytes):
            new: object = hostile.encoded(hostile.text(random))
        elif isinstance(old, int):
            new = hostile.integer(random, 7 if name in _SMALL_FIELDS else 31, signed=False)
        elif isinstance(old, np.ndarray):
            new = np.frombuffer(spoil_bytes(random, old.tobytes()), np.uint8)
        elif old and isinstance(old[0], int):
            sizes = (hostile.integer(random, 32), 1, 2, 4, 9000, 20_000)
            new = [random.choice(sizes) for _ in range(random.choice((0, 1, 2, 2, 3, 70)))]
        elif old and isinstance(old[0], float):
            new = [random.choice((0.0, -1.0, float("nan"), float("inf")))] * random.randrange(3)
        else:
            new = random.choice((None, [], old * 2))
        setattr(table, name, new)
    return file


def _fields(table: Any) -> Iterator[tuple[Any, str]]:
    """Each number, text and list, with the table that holds it."""
    for name, value in vars(table).items():
        if type(value) in (bytes, int, list, np.ndarray):
            yield table, name
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from _fields(inner)


def sound_model(with_signature: bool) -> Any:
    """y = x + w."""

    def tensor(name: bytes, buffer: int = 0) -> Any:
        scale = schema.QuantizationParametersT(scale=[0.5], zeroPoint=[0]) if buffer else None
        return schema.TensorT(shape=[1, 4], shapeSignature=[-1, 4], name=name, buffer=buffer, quantization=scale)

    graph = schema.SubGraphT(
        tensors=[tensor(b"x"), tensor(b"w", 1), tensor(b"y")],
        inputs=[0],
        outputs=[2],
        operators=[schema.OperatorT(inputs=[0, 1], outputs=[2])],
    )
    signature = schema.SignatureDefT([schema.TensorMapT(b"x", 0)], [schema.TensorMapT(b"y", 2)], b"serving_default")
    contents = (np.ones(4, np.float32).tobytes(), b"1.5.0\0\0\0", _metadata())
    return schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(builtinCode=schema.BuiltinOperator.ADD)],
        subgraphs=[graph],
        buffers=[schema.BufferT(), *(schema.BufferT(np.frombuffer(content, np.uint8)) for content in contents)],
        metadata=[schema.MetadataT(RUNTIME_NAME, 2), schema.MetadataT(BUFFER_NAME, 3)],
        signatureDefs=[signature] if with_signature else None,
    )


@cache
def _sound_file(with_signature: bool, labelled: bool = True) -> bytes:
    content = packed(sound_model(with_signature))
    return zipped({LABELS: b"cat\ndog\n"}, before=content) if labelled else content


@cache
def _metadata() -> bytes:
    builder = flatbuffers.Builder()
    name = builder.CreateString("fuzz")
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, name, 0)
    builder.Finish(builder.EndObject(), b"M001")
    return bytes(builder.Output())


def packed(file: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())
