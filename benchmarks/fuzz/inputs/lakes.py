"""Folders of Parquet files whose layout has meaning: Hive's key=value folders, and Delta tables."""

import json
from random import Random
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from benchmarks.fuzz.inputs import Files, hostile
from benchmarks.fuzz.inputs.grids import LABEL, random_settings, sometimes_with_spec
from benchmarks.fuzz.inputs.mutations import spoil_bytes, spoil_tree, spoiled_json
from benchmarks.fuzz.inputs.tables import parquet_bytes

_PARTITION_VALUES = {"date": ("2024-02-27", "2024-02-28", "2024-03-02"), "city": ("Zürich", "New York", "a=b/c")}
_ODD_VALUES = ("__HIVE_DEFAULT_PARTITION__", "", "%", "%zz", "%ff", "%00", "=", "*", "[a", "{date}")
_DELTA_TYPES = ("string", "string", "date", "timestamp", "timestamp_ntz", "long", "double", "boolean", "binary")
_READER_FEATURES = ("deletionVectors", "columnMapping", "timestampNtz", "v2Checkpoint", "variantType", "unknown")
_LONGEST_NAME = 200


def hive(random: Random) -> Files:
    column = random.choice(list(_PARTITION_VALUES))
    files = {}
    for number, value in enumerate(_PARTITION_VALUES[column]):
        folder = _folder_name(column, value) if random.random() < 0.6 else _odd_folder_name(random, column, value)
        content = _data_file(number)
        if random.random() < 0.1:
            content = random.choice((b"", spoil_bytes(random, content)))
        files[f"{folder}/part-{number}.parquet"] = content
    if random.random() < 0.2:
        files[random.choice(("_SUCCESS", "_temporary/0/part.parquet", "loose.parquet"))] = _data_file(9)
    return sometimes_with_spec(random, files, "classification", random_settings(random, column))


def delta(random: Random) -> Files:
    """The log is written here and not by deltalake, whose random ids would make each run's inputs different."""
    column = random.choice(list(_PARTITION_VALUES))
    files, added = {}, []
    for number, value in enumerate(_PARTITION_VALUES[column]):
        path = f"{_folder_name(column, value)}/part-{number}.parquet"
        files[path] = _data_file(number)
        added.append(_add_action(random, path, len(files[path]), {column: value}))
    removed = {"remove": {"path": added[0]["add"]["path"], "dataChange": True, "deletionTimestamp": 0}}
    commits = [[_protocol_action(random), _metadata_action(random, column), *added[:2]], [added[2], removed]]
    for version, actions in enumerate(commits):
        files[f"_delta_log/{version:020}.json"] = _commit_file(random, actions)
    if random.random() < 0.1:
        del files[random.choice(list(files))]
    if random.random() < 0.1:
        name = random.choice(("_last_checkpoint", f"{1:020}.checkpoint.parquet", f"{1:020}.crc", f"{7:020}.json"))
        files[f"_delta_log/{name}"] = random.choice((b"", b'{"version": 1, "size": 5}', _data_file(9)))
    return sometimes_with_spec(random, files, "classification", random_settings(random, column))


def _data_file(number: int) -> bytes:
    rows = range(6 * number, 6 * number + 6)
    return parquet_bytes(pa.table({"x": [row * 1.25 for row in rows], LABEL: [row % 2 for row in rows]}))


def _folder_name(key: str, value: str) -> str:
    escaped = [quote(hostile.encoded(text), safe="") for text in (key, value)]
    return "=".join(escaped)[:_LONGEST_NAME]


def _odd_folder_name(random: Random, key: str, value: str) -> str:
    sound = _folder_name(key, value)
    return random.choice(
        (
            _folder_name(key, hostile.text(random)),
            _folder_name(hostile.text(random), value),
            _folder_name(random.choice(("x", LABEL, key.upper())), value),
            f"{key}={random.choice(_ODD_VALUES)}",
            f"{sound}/{_folder_name(random.choice((key, 'hour')), hostile.text(random))}",
            "plain",
        )
    )


def _protocol_action(random: Random) -> dict[str, Any]:
    if random.random() < 0.7:
        return {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    features = [random.choice(_READER_FEATURES)]
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def _metadata_action(random: Random, column: str) -> dict[str, Any]:
    types = {"x": "double", LABEL: "long", column: random.choice(_DELTA_TYPES) if random.random() < 0.2 else "string"}
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in types.items()]
    schema = {"type": "struct", "fields": fields}
    return {
        "metaData": {
            "id": "table",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": spoiled_json(random, schema) if random.random() < 0.1 else json.dumps(schema),
            "partitionColumns": [column],
            "configuration": {},
        }
    }


def _add_action(random: Random, path: str, size: int, values: dict[str, str]) -> dict[str, Any]:
    add = {"path": quote(path), "partitionValues": values, "size": size, "modificationTime": 0, "dataChange": True}
    if random.random() < 0.1:
        add["partitionValues"] = {key: hostile.text(random) for key in values}
    if random.random() < 0.05:
        # The first text is the Delta protocol's own example of a vector that is stored inside the log.
        inline = random.choice(("wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L", hostile.text(random)))
        sizes = {"sizeInBytes": random.choice((40, hostile.integer(random, 32))), "cardinality": 6}
        add["deletionVector"] = {"storageType": random.choice("iu"), "pathOrInlineDv": inline} | sizes
    return {"add": add}


def _commit_file(random: Random, actions: list[dict[str, Any]]) -> bytes:
    if random.random() < 0.2:
        actions = spoil_tree(random, actions)
    content = "\n".join(map(json.dumps, actions)).encode()
    return spoil_bytes(random, content) if random.random() < 0.1 else content
