"""Serialised `tf.train.Example`s back to rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from nighttrain.data.records.encode import FLOAT_LIST, INT64_LIST, list_kind
from nighttrain.data.records.framing import read_records
from nighttrain.data.schema import Column

# The wire format of tf.train.Example. Importing TensorFlow for its copy would take five seconds.
_EXAMPLE_PROTO = """
name: "example.proto" syntax: "proto3"
message_type { name: "BytesList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "FloatList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Int64List" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type {
  name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: ".BytesList" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: ".FloatList" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: ".Int64List" oneof_index: 0 }
}
message_type {
  name: "Features" field { name: "feature" number: 1 label: LABEL_REPEATED type_name: ".Features.FeatureEntry" }
  nested_type {
    name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type_name: ".Feature" }
  }
}
message_type { name: "Example" field { name: "features" number: 1 type_name: ".Features" } }
"""


@cache
def example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_EXAMPLE_PROTO, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def read_rows(
    shards: Iterable[Path], columns: Sequence[Column], batch_rows: int, step: int = 1
) -> Iterator[pa.RecordBatch]:
    """Some columns of the records that ingest wrote: every `step`th, in order."""
    records = islice(_records(shards), 0, None, step)
    while batch := list(islice(records, batch_rows)):
        examples = [example_class().FromString(record).features.feature for record in batch]
        yield pa.record_batch({column.name: _column(examples, column) for column in columns})


def _records(shards: Iterable[Path]) -> Iterator[bytes]:
    for shard in shards:
        with shard.open("rb") as file:
            yield from read_records(file)


def _column(examples: list[Any], column: Column) -> pa.Array:
    name, kind = column.name, list_kind(column)
    features = [example.get(name) for example in examples]
    if kind == FLOAT_LIST:
        return pa.array([None if f is None else f.float_list.value[0] for f in features], pa.float64())
    if kind == INT64_LIST:
        return pa.array([None if f is None else f.int64_list.value[0] for f in features], pa.int64())
    values = pa.array([None if f is None else f.bytes_list.value[0] for f in features], pa.large_binary())
    return values if column.type == "image" else values.cast(pa.string())
