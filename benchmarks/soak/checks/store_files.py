"""This module reads the store as plain files, so that a fault in Nighttrain's own readers cannot hide itself."""

import hashlib
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nighttrain.ingest.records.example_proto import example_class
from nighttrain.store.run_keys import run_key

Json = dict[str, Any]
Splits = dict[str, list[int]]
"""This maps each split to its tickets, in the order of the records."""


def read(path: Path) -> Json:
    return json.loads(path.read_bytes())


def sha256(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@dataclass(frozen=True)
class StoreFiles:
    root: Path
    serving: Path

    def log(self) -> list[Json]:
        return [read(path) for path in sorted(self.root.glob("releases/log/[0-9]*.json"))]

    def releases(self, *without: str) -> dict[int, Json]:
        """Return the log's entries by version. `without` can name "withdrawn" and "pruned", to leave those out."""
        log = self.log()
        gone: set[int] = set()
        for event in log:
            for how in without:
                gone.update(event[how])
        entries = (event["released"] for event in log if event["released"])
        return {entry["version"]: entry for entry in entries if entry["version"] not in gone}

    def standing(self) -> dict[int, Json]:
        """Return the releases that are neither withdrawn nor pruned. The last one is current."""
        return self.releases("withdrawn", "pruned")

    def folder_of(self, version: int) -> Path:
        return self.root / self.releases()[version]["key"]

    def result(self, run_id: str) -> Json:
        return read(self.root / run_key(run_id) / "result.json")

    def passed_artifact(self, run_id: str, stage: str) -> Path | None:
        """Return the folder that a stage made, if the run has got that far and may go on."""
        step = read(self.root / run_key(run_id) / "run.json")["steps"].get(stage)
        return self.root / step["key"] if step and step["outcome"] is None else None

    def size(self) -> int:
        """Return the size in bytes. Files that are linked count once."""
        files = (path.stat() for path in self.root.rglob("*") if path.is_file())
        return sum({file.st_ino: file.st_size for file in files}.values())


def shards(ingested: Path, split: str) -> list[Path]:
    root = ingested.parents[3]
    return [root / key for key in read(ingested / "records.json")[split]]


def records(ingested: Path, split: str) -> Iterator[Any]:
    """Yield the features of each `tf.train.Example`."""
    for shard in shards(ingested, split):
        content, at = shard.read_bytes(), 0
        while at < len(content):
            (length,) = struct.unpack_from("<Q", content, at)
            yield example_class().FromString(content[at + 12 : at + 12 + length]).features.feature
            at += length + 16  # The frame holds the length and two checksums.


def splits_of(ingested: Path) -> Splits:
    return {
        split: [record["ticket"].int64_list.value[0] for record in records(ingested, split)]
        for split in ("train", "validation", "test")
    }
