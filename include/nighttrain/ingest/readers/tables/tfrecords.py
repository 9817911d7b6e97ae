"""The reader for TFRecord files that other programs wrote."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from nighttrain.errors import DataError
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.streams import open_bytes
from nighttrain.ingest.readers.tables.nested import NestingError, SizedRow, batches_of_mappings, flattened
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
                        row = {name: self._value(features[name], number) for name in sorted(features)}
                        yield SizedRow(number, flattened(row), len(record))
            except NestingError as error:
                raise DataError(f"{self.place(number)}: {error}") from None
            except BrokenRecord as error:
                # Without a record's length there is no telling where the next one starts, or how many are lost.
                raise DataError(f"{self.place(number + 1)}: {error}. Copy or write the file again.") from None

    def _value(self, feature: Any, number: int) -> Any:
        kind = feature.WhichOneof("kind")
        values = getattr(feature, kind).value if kind else []
        if len(values) > limits.COLUMNS:
            raise DataError(
                f"{self.place(number)}: a feature has {len(values):,} values, each of which would be a column, and "
                f"the limit is {limits.COLUMNS:,}. If they are pixels, store them as PNG or JPEG bytes."
            )
        return list(values) if len(values) > 1 else next(iter(values), None)
