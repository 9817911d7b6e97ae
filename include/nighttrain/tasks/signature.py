"""What a model takes and gives: raw, named inputs, and outputs whose meaning its task knows."""

from datetime import date

import numpy as np
import pyarrow as pa

from nighttrain.errors import quote
from nighttrain.features.base import Feed
from nighttrain.features.image import ImageType
from nighttrain.features.inputs import missing_values
from nighttrain.features.registry import BULKY_TYPES, input_type_of, without_bulky
from nighttrain.features.schema import Column, Input, PixelRange, Schema
from nighttrain.store import Artifact, Document, Record
from nighttrain.tasks.foreign import Adapter
from nighttrain.tasks.registry import AnyTask

GRAPH_REVISION = 2
"""Raise it when the same weights are saved as a graph that answers differently. That makes them a new release."""


class Signature(Record):
    inputs: tuple[Input, ...]
    ignored: tuple[Input, ...] = ()
    """Earlier releases used these inputs. The model still takes them, so that apps keep working, and ignores them."""
    label: str
    """It is empty for a model without a label."""
    timezone: str
    task: AnyTask

    def feed(self, rows: pa.RecordBatch, row_numbers: np.ndarray | None = None) -> Feed:
        """Make the model's inputs for parsed rows. Inputs without a column, such as noise, follow the row numbers."""
        numbers = np.arange(len(rows)) if row_numbers is None else row_numbers
        feed = {item.name: input_type_of(item).to_input(item, rows, numbers) for item in self.inputs}
        return feed | {item.name: missing_values(item, len(numbers)) for item in self.ignored}

    @property
    def all_inputs(self) -> tuple[Input, ...]:
        """The inputs that a caller must give."""
        return (*self.inputs, *self.ignored)

    @property
    def columns(self) -> list[Column]:
        return [item.source for item in self.inputs if item.column]

    @property
    def cells_in_a_row(self) -> int:
        """Roughly how many values the model works on for one row, by which to choose the size of a batch."""
        return sum(input_type_of(item).compact_bytes(item) // 4 if item.shape else 1 for item in self.inputs)

    @property
    def table_inputs(self) -> list[Input]:
        """The features that are ordinary columns of a table, as opposed to whole files or noise."""
        names = {column.name for column in without_bulky(self.columns)} - {self.label}
        return [item for item in self.inputs if item.column in names]

    @property
    def bulky_input(self) -> Input | None:
        """The input that is an image, a sound or a window of readings. A model has at most one."""
        return next((item for item in self.inputs if item.type in BULKY_TYPES), None)

    @property
    def history(self) -> int:
        """The number of past steps that the model takes of a time series. It is 0 for a model of single rows."""
        return max((item.steps.past for item in self.inputs if item.steps), default=0)

    @property
    def image(self) -> Input | None:
        return next((item for item in self.inputs if item.type == ImageType.name), None)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of the images that the model takes or makes, if it has any."""
        return self.image.shape if self.image else self.task.picture_shape

    @property
    def pixel_range(self) -> PixelRange | None:
        return self.image.pixel_range if self.image else self.task.picture_range

    def mismatches(self, schema: Schema) -> list[str]:
        """List the reasons why the model cannot be scored on rows of this schema."""
        problems = []
        for needed in self.columns:
            column = schema.column(needed.name)
            if column is None or column.name != needed.name:
                problems.append(f"it needs the column {quote(needed.name)}, which is missing")
            elif column.type != needed.type:
                problems.append(f"it needs {quote(needed.name)} as {needed.type}, and that is now {column.type}")
            elif column.windowing != needed.windowing:
                problems.append("it needs windows of another length, interval or set of channels")
        if (schema.label.name, schema.label.type) != (self.label, self.task.label_type):
            problems.append(
                f"it predicts the {self.task.label_type} {quote(self.label)}, "
                f"and the label is now the {schema.label.type} {quote(schema.label.name)}"
            )
        return problems or self.task.mismatches(schema)


class ModelSummary(Document):
    """The train stage's summary, which a release keeps."""

    id: str
    """A digest of the weights, the preprocessing and the signature."""
    signature: Signature
    split_key: str | None = None
    split_columns: tuple[str, ...] = ()
    """The columns whose values decided each row's split, if those were not the model's own."""
    last_day: date | None = None
    """The newest day among the rows that it trained on."""
    remembers_from: date | None = None
    """After a warm start, the model may have trained on any row before this day. Their ids are no longer stored."""
    knows_its_rows: bool = True
    """Whether the ids of those rows are stored beside it."""
    graph_revision: int = 1
    adapter: Adapter | None = None
    """An adopted model has one, since its inputs and outputs are its own."""
    trained_from: str = ""
    started_from: str | None = None
    """For a warm start: a digest of the data and settings, and the id of the model that it started from."""
    settings: dict[str, str | int | float] = {}
    history: list[dict[str, float | None]] = []
    tensorboard: str | None = None
    warnings: list[str] = []


TrainedModel = Artifact[ModelSummary]
