"""A value in the records may be an array."""

import pyarrow as pa
import pytest

from nighttrain.features.number import NumberType
from nighttrain.features.registry import COLUMN_TYPES
from nighttrain.features.schema import Column
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.records.encode import encode_examples
from nighttrain.ingest.records.example_proto import example_class
from nighttrain.ingest.records.framing import write_records

TRIPLE = pa.list_(pa.float64(), 3)


class TripleType(NumberType):
    def arrow_type(self, column):
        return TRIPLE


@pytest.mark.parametrize("values", [[[1, 2, 3], None, [0.5, -4, 6]], [None, None, None]])
def test_arrays_are_float_lists_that_protobuf_reads_and_that_come_back_whole(monkeypatch, tmp_path, values):
    monkeypatch.setitem(COLUMN_TYPES, "triple", TripleType())
    columns = [Column(name="a", type="triple"), Column(name="b", type="category")]
    rows = pa.record_batch({"a": pa.array([[9, 9, 9], *values], TRIPLE), "b": list("wxyz")})[1:]
    records = encode_examples(rows, columns)
    parsed = [example_class().FromString(record).features.feature for record in records.to_pylist()]
    assert [list(row["a"].float_list.value) or None for row in parsed] == values
    write_records(tmp_path / "shard", records)
    assert next(read_rows([tmp_path / "shard"], columns, columns, 10)).to_pydict() == rows.to_pydict()
