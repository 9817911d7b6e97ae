"""What is fuzzed, and how much."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from random import Random

from benchmarks.fuzz.entries import read_data, read_spec, read_tflite
from benchmarks.fuzz.inputs import Files, annotations, avro, lakes, records, signals, specs, tables, tflite, workbooks
from benchmarks.fuzz.sandbox import Read


@dataclass(frozen=True)
class Target:
    name: str
    weight: int
    """Its inputs among 100. Cheap targets get more: a table costs as much as twenty specs."""
    make: Callable[[Random], Files]
    read: Read


TARGETS = {
    target.name: target
    for target in (
        Target("csv", 4, tables.delimited, read_data),
        Target("jsonl", 2, tables.json_lines, read_data),
        Target("parquet", 4, tables.parquet, read_data),
        Target("json-array", 2, tables.json_array, read_data),
        Target("arrow", 2, tables.arrow, read_data),
        Target("avro", 3, avro.container, read_data),
        Target("hive", 2, lakes.hive, read_data),
        Target("delta", 2, lakes.delta, read_data),
        Target("excel", 2, workbooks.workbook, read_data),
        Target("tfrecord-framing", 3, records.framing, read_data),
        Target("tfrecord-examples", 2, records.examples, read_data),
        Target("idx", 3, records.idx, read_data),
        Target("voc", 2, annotations.voc, read_data),
        Target("coco", 2, annotations.coco, read_data),
        Target("yolo", 2, annotations.yolo, read_data),
        Target("audio", 3, signals.sound, read_data),
        Target("readings", 2, signals.readings, read_data),
        Target("spec-bytes", 25, specs.text, read_spec),
        Target("spec-structure", 25, specs.structure, read_spec),
        Target("tflite", 8, tflite.model, read_tflite),
    )
}


def shares(targets: Sequence[Target], inputs: int) -> dict[Target, int]:
    """By their weights, and adding up to `inputs` exactly."""
    weights = list(accumulate((target.weight for target in targets), initial=0))
    ends = [inputs * weight // weights[-1] for weight in weights]
    return {target: end - start for target, (start, end) in zip(targets, pairwise(ends), strict=True)}
