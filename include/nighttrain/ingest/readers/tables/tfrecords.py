"""The reader for TFRecord files that other programs wrote."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from nighttrain.errors import DataError
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.streams import open_bytes
from nighttrain.ingest.readers.tables.nested import SizedRow, batches_of_mappings
from nighttrain.ingest.records.example_proto import example_class
from nighttrain.ingest.records.framing import BrokenRecord, read_records


class TfRecordSource(Source):
    unit = "record"
    sparse = True

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        return batches_of_mappings(self, self._rows())

    def _rows(self) -> Iterator[SizedRow | UnreadRow]:
        number = 0
        with open_bytes(self.path, self.name) as file:
            try:
                for number, record in enumerate(read_records(file), 1):
                    try:
                        features = example_class().FromString(record).features.feature
                    except DecodeError:
                        yield UnreadRow(number, "the record is not a tf.train.Example.")
                    else:
                        row = {name: _value(features[name]) for name in sorted(features)}
                        yield SizedRow(number, row, len(record))
            except BrokenRecord as error:
                # Without a record's length there is no telling where the next one starts, or how many are lost.
                raise DataError(f"{self.place(number + 1)}: {error}. Copy or write the file again.") from None


def _value(feature: Any) -> Any:
    kind = feature.WhichOneof("kind")
    values = getattr(feature, kind).value if kind else []
    return list(values) if len(values) > 1 else next(iter(values), None)
