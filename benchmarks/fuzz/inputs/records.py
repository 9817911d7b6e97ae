"""TFRecords and IDX files."""

import math
import struct
from random import Random

import google_crc32c
import numpy as np

from benchmarks.fuzz.inputs import Files, hostile
from benchmarks.fuzz.inputs.grids import Grid, sometimes_with_spec, sound_grid, spoiled_grid, table_input
from benchmarks.fuzz.inputs.mutations import sometimes_gzipped, spoil_bytes
from nighttrain.features.image.decoding import encode_png
from nighttrain.ingest.records.example_proto import example_class

_PICTURE = encode_png(np.arange(64, dtype=np.uint8).reshape(8, 8))


def framing(random: Random) -> Files:
    """Damage to the container, or a false length under a true checksum."""
    grid = sound_grid(random)
    framed = [_framed(record) for record in _serialised(grid) or [b""]]
    if random.random() < 0.3:
        at = random.randrange(len(framed))
        framed[at] = _checked(struct.pack("<Q", hostile.integer(random, 64, signed=False))) + framed[at][12:]
        content = b"".join(framed)
    else:
        content = spoil_bytes(random, b"".join(framed))
    return table_input(random, "table.tfrecord", sometimes_gzipped(random, content), grid[0][0])


def examples(random: Random) -> Files:
    """Hostile features and damaged records, framed afterwards so that they reach the decoder."""
    grid = sound_grid(random)
    records = _serialised(spoiled_grid(random, grid, _feature)) or [b""]
    for _ in range(random.choice((0, 1, 3))):
        at = random.randrange(len(records))
        records[at] = spoil_bytes(random, records[at])
    content = sometimes_gzipped(random, b"".join(map(_framed, records)))
    return table_input(random, "table.tfrecord", content, grid[0][0])


def idx(random: Random) -> Files:
    count = random.choice((0, 1, 6, 6))
    shapes = {"images-idx3": [count, 4, 4, *random.choice(([], [], [1], [3]))], "labels-idx1": [count]}
    spoiled, files = random.choice(list(shapes)), {}
    for name, shape in shapes.items():
        body = bytes(value % 3 + value // 16 % 250 for value in range(math.prod(shape)))
        how = random.random() if name == spoiled else 1
        if how < 0.4:
            shape[random.randrange(len(shape))] = hostile.integer(random, 32, signed=False)
        elif how < 0.55:
            shape = [random.choice((0, 1, 2, 3, 6, 10_000, 2**32 - 1)) for _ in range(random.randrange(6))]
        content = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + body
        if 0.55 <= how < 1:
            content = spoil_bytes(random, content)
        files[f"train-{name}-ubyte"] = sometimes_gzipped(random, content)
    if random.random() < 0.05:
        del files[spoiled.join(("train-", "-ubyte"))]
    return sometimes_with_spec(random, files, random.choice(("classification", "generation")))


def _feature(random: Random) -> object:
    numbers = hostile.integer(random, 64), random.choice(hostile.FLOATS)
    one = random.choice((*numbers, hostile.text(random), random.randbytes(4), _PICTURE, spoil_bytes(random, _PICTURE)))
    return [one] * (10_001 if isinstance(one, int) and random.random() < 0.05 else random.choice((1, 1, 1, 0, 3)))


def _serialised(grid: Grid) -> list[bytes]:
    records = []
    for row in grid[1:]:
        example = example_class()()
        for name, cell in zip(grid[0], row, strict=False):
            feature = example.features.feature[str(name).encode(errors="replace").decode()]
            for value in cell if isinstance(cell, list) else [cell]:
                kind = {int: "int64_list", float: "float_list"}.get(type(value), "bytes_list")
                getattr(feature, kind).value.append(hostile.encoded(value) if isinstance(value, str) else value)
        records.append(example.SerializeToString(deterministic=True))
    return records


def _framed(record: bytes) -> bytes:
    return _checked(struct.pack("<Q", len(record))) + _checked(record)


def _checked(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
