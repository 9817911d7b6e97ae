import gzip

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from nighttrain.errors import DataError
from nighttrain.features.image.decoding import encode_png
from nighttrain.features.schema import Column
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.records.encode import encode_examples
from nighttrain.ingest.records.framing import write_records
from nighttrain.store.documents import Damaged
from tests.project import rows_in

KINDS = {
    "whole": (Column(name="", type="number", whole=True), pa.int64(), tf.int64, st.integers(-(2**63), 2**63 - 1)),
    "fraction": (Column(name="", type="number"), pa.float64(), tf.float32, st.floats(width=32, allow_nan=False)),
    "date": (Column(name="", type="date"), pa.int64(), tf.int64, st.integers(-(10**10), 10**11)),
    "category": (
        Column(name="", type="category"),
        pa.string(),
        tf.string,
        st.text() | st.integers(100, 300).map("x".__mul__),
    ),
    "image": (
        Column(name="", type="image"),
        pa.large_binary(),
        tf.string,
        st.binary() | st.integers(16_300, 16_400).map(bytes),
    ),
}


@given(st.data())
def test_any_columns_come_back_through_tensorflows_own_reader_and_parser(tmp_path_factory, data):
    kinds = data.draw(
        st.dictionaries(st.text(min_size=1, max_size=150), st.sampled_from(list(KINDS)), min_size=1, max_size=5)
    )
    rows = data.draw(st.integers(1, 12))
    values = {
        name: data.draw(st.lists(st.none() | KINDS[kind][3], min_size=rows, max_size=rows))
        for name, kind in kinds.items()
    }
    columns = [KINDS[kind][0].model_copy(update={"name": name}) for name, kind in kinds.items()]
    batch = pa.record_batch({name: pa.array(values[name], KINDS[kind][1]) for name, kind in kinds.items()})
    path = tmp_path_factory.mktemp("records") / "rows.tfrecord"
    write_records(path, encode_examples(batch, columns))

    records = list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator())
    parsed = tf.io.parse_example(records, {name: tf.io.RaggedFeature(KINDS[kind][2]) for name, kind in kinds.items()})
    for name, cells in values.items():
        assert parsed[name].to_list() == [[] if v is None else [v.encode() if isinstance(v, str) else v] for v in cells]
    assert next(read_rows([path], columns, columns, 100)).to_pydict() == values
    last = columns[-1]
    assert next(read_rows([path, path], columns, [last], 100, step=3))[0].to_pylist() == (values[last.name] * 2)[::3]


@pytest.mark.parametrize("spoil", [lambda b: b[:-3], lambda b: b[:20] + b"!" + b[21:], lambda b: b"\xff" + b[1:]])
def test_a_stored_record_that_has_changed_is_noticed(tmp_path, spoil):
    columns, path = [Column(name="n", type="number")], tmp_path / "rows.tfrecord"
    write_records(path, encode_examples(pa.record_batch({"n": [1.5, 2.5]}), columns))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(Damaged, match="is damaged"):
        list(read_rows([path], columns, columns, 100))


def write_theirs(path, rows):
    def feature(value):
        values = value if isinstance(value, list) else [value]
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
        return {kind: {"value": values}}

    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            writer.write(
                tf.train.Example(features={"feature": {k: feature(v) for k, v in row.items()}}).SerializeToString()
            )


def test_records_that_tensorflow_wrote_are_a_table_also_gzipped(project):
    path = project.folder / "theirs"
    write_theirs(path, [{"n": n, "xy": [n / 2, 1.5], "left": b"yes" if n % 2 else b"no"} for n in range(60)])
    project.write("theirs.gz", gzip.compress(path.read_bytes()))
    project.write_spec({"source": "theirs.gz"})
    assert {"n": 7, "xy_0": 3.5, "xy_1": 1.5, "left": "yes"} in rows_in(project.ingest())


def test_records_with_encoded_images_keep_their_bytes(project):
    images = [encode_png(np.full((8, 8), n, np.uint8)) for n in range(60)]
    write_theirs(
        project.folder / "theirs",
        [{"image/encoded": i, "image/width": 8, "image/class/label": n % 2} for n, i in enumerate(images)],
    )
    project.write_spec({"source": "theirs", "label": "image/class/label"})
    assert {row["image"] for row in rows_in(project.ingest())} == set(images)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda b: b[:-9], "record 60: the file ends"), (lambda b: b[:20] + b"!" + b[21:], "record 1: its checksum")],
)
def test_damaged_records_are_refused_with_the_place(project, spoil, message):
    path = project.folder / "theirs"
    write_theirs(path, [{"n": n, "left": n % 2} for n in range(60)])
    project.write("data.csv", spoil(path.read_bytes()))
    project.write_spec()
    with pytest.raises(DataError, match=message):
        project.ingest()
