"""The spec's `data` section."""

import codecs
import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, field_validator, model_validator

from nighttrain.errors import quote
from nighttrain.spec.section import FUNCTION_NAME, FunctionName, Keyword, Section, Several, Text
from nighttrain.spec.sections.cloud import Location

DATE_MARK = re.compile(r"\{date(?::([^{}]+))?\}")
DEFAULT_DATE_MARK = "%Y-%m-%d"
EXAMPLE_PREFIX = "example:"

Share = Annotated[float, Field(ge=0, lt=1)]
Days = Annotated[int, Field(gt=0, le=100_000)]
Side = Annotated[int, Field(ge=4, le=4096)]


def is_file_encoding(name: str) -> bool:
    """Return whether files can have this encoding. Python also has codecs for host names and for source code."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")


class Split(Section):
    by: Keyword[Literal["hash", "time"]] = "hash"
    """How rows are assigned to splits. `hash` uses a hash of `key`, and `time` makes the newest days the test split."""
    key: Text | None = None
    """Rows with the same key go to the same split. The key is a column or, for image and audio files, a regular
    expression that is matched against the file name. Default: all of the row's values."""
    validation: Share = 0.1
    """The share of the rows in the validation split, which picks the best epoch."""
    test: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The share of the rows in the test split, with `by: hash`."""
    test_days: Days = 7
    """The number of days in the test split, with `by: time`. For forecasting, the default is about three horizons."""
    declared: bool | None = None
    """Whether to keep the splits that the data set declares in lists or in its file names. Default: as for the current
    release, or else true."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by == "hash" and "test_days" in self.model_fields_set:
            raise ValueError("test_days belongs to a time split. Add by: time, or give a share as test.")
        if self.by == "time" and "test" in self.model_fields_set:
            raise ValueError("a time split tests on whole days. Give test_days in place of test.")
        if self.by == "hash" and self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows to train on. Together they must be under 1.")
        return self


class Windows(Section):
    length: Annotated[int, Field(ge=4, le=100_000)]
    """The number of readings in a window."""
    step: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """The number of readings from the start of one window to the start of the next. Default: half of `length`."""
    recording: Text | None = None
    """The column that names each reading's recording. Default: each file is one recording."""
    time: Text | None = None
    """The column with each reading's time, as a number in any unit or as a timestamp. Without it, the rows count as
    evenly spaced and in order."""
    interval: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """The time between two readings to which all recordings are resampled, in the unit of `time`, or in seconds for
    timestamps. Default: the current release's, or else the usual one in the data."""
    channels: Annotated[Several[Text], Field(min_length=1, max_length=1000)] | None = None
    """The columns that the model sees, in the order in which an app gives them. Default: the current release's, or
    else the columns of numbers that change from reading to reading."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.interval and not self.time:
            raise ValueError("interval needs to know when each reading was taken. Name that column as time.")
        if self.channels and len({name.casefold() for name in self.channels}) < len(self.channels):
            raise ValueError("channels names a column twice. Remove one.")
        return self


class Reading(Section):
    """The keys that say how a file is parsed. Each one overrides something that is otherwise inferred."""

    columns: Several[Text] | None = None
    """The column names, for files that have no header row."""
    missing: Several[str] = ()
    """Additional cell values that mean "missing"."""
    date_format: Text | None = None
    """The `strptime` pattern of dates that are ambiguous or unusual. Default: inferred."""
    decimal: Literal[".", ","] | None = None
    """The decimal separator of numbers. Default: inferred."""
    encoding: Text | None = None
    """The text encoding of the files, by any name that Python knows. Default: inferred."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character that separates the cells of a row, or `tab`. Default: inferred."""
    header_line: PositiveInt | None = None
    """The number of the line or row that holds the header, counted from 1. Default: inferred."""
    sheet: Text | None = None
    """The name of the sheet to read from a workbook. Default: its only sheet."""
    by_position: Several[Text] = ()
    """The lists of records, or of keys and values, to read by position, as the columns `items_0.price`,
    `items_1.price` and so on. Default: those that the current release reads so."""

    _unread_columns: tuple[str, ...] = ()

    @property
    def unread_columns(self) -> tuple[str, ...]:
        """The columns that nothing needs, which a reader need not convert. Ingest works them out."""
        return self._unread_columns

    def without_reading(self, columns: Iterable[str]) -> Self:
        copy = self.model_copy()
        copy._unread_columns = tuple(columns)
        return copy

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        if not is_file_encoding(name):
            raise ValueError(f"{quote(name)} is not a known text encoding. Try utf-8, utf-16, cp1252, cp949 or cp932.")
        return codecs.lookup(name).name

    @field_validator("separator", mode="before")
    @classmethod
    def _usable_separator(cls, separator: object) -> object:
        if separator in ("tab", "\\t"):
            return "\t"
        if isinstance(separator, str) and (separator in '"\r\n\0' or not separator.isascii()):
            raise ValueError(f'{quote(separator)} cannot separate cells. Try ",", ";", "|" or tab.')
        return separator

    @field_validator("date_format")
    @classmethod
    def _whole_date(cls, pattern: str) -> str:
        used = re.findall(r"%(.?)", pattern)
        if not set(used) <= set("aAbBdfHIjmMpSyYzZ%") or not set(used) & set("yY") or len(set(used)) < len(used):
            raise ValueError(f'expected a strptime pattern with a year, such as "%d/%m/%Y", got {quote(pattern)}.')
        return pattern


class Data(Reading):
    source: Location
    """The file, folder or glob to read, on a disk or in `gs://`. `{date}` or `{date:%Y/%m/%d}` in the path marks
    daily partitions. `example:NAME` reads an example's data, and `module:function` calls your function for each
    day's rows."""
    prepare: FunctionName | None = None
    """The `module:function` that preprocesses the rows. It takes and returns a pandas DataFrame."""
    label: Text | None = None
    """The column to predict, which a table needs. Class folders and IDX files do not need it, and detection does not
    take it. For generation, it is the class that the generator is conditioned on. A list is short for
    `label_columns`."""
    label_separator: Annotated[str, Field(min_length=1, max_length=10)] | None = None
    """What stands between the labels in a cell, such as `;`, if a row may have several."""
    label_columns: Several[Text] = ()
    """The columns that each say whether the row has one label, if a row may have several. Together they are called
    `labels`, unless `label` gives them another name."""
    id: Text | None = None
    """The column that identifies a row. It is never a feature, and it is copied into predictions."""
    weight: Text | None = None
    """The column that says how much each row counts, in training and in the metrics. It is never a feature."""
    drop: Several[Text] = ()
    """The columns that the model must not see."""
    add: Several[Text] = ()
    """The columns to take up as features although the current release does not have them. That begins a new contract.
    In the days before such a column first appeared, it counts as missing."""
    types: dict[Text, Keyword[Literal["number", "category", "date", "text"]]] = Field(default_factory=dict)
    """The types of columns, as in `{hour: category}`. Default: inferred."""
    text_bytes: Annotated[int, Field(ge=16, le=16_384)] | None = None
    """The number of bytes that the model reads of each free text. Default: the current release's, or else enough for
    99% of the texts, up to 1,024."""
    with_image: Several[Text] = ()
    """The columns that the model sees together with the image, when a table lists images."""
    renamed_classes: dict[Text, Text] = Field(default_factory=dict)
    """The labels to read as other classes, as in `{gone: churned}`. The rows of the first then count as the second,
    on all days."""
    retired_classes: Several[Text] = ()
    """The classes to remove from the model. Their rows or boxes are skipped, and later classes get lower indices."""
    date_column: Text | None = None
    """The column that holds each row's date, as an alternative to `{date}` in `source`. It is also a feature, unless
    `drop` names it. Forecasting always needs it, for the time of each step."""
    series: Several[Text] = ()
    """The column or columns that name each row's series, for forecasting. Default: all rows are one series."""
    window_days: Days | None = None
    """The number of days of data that a run reads. Default: all days."""
    label_delay_days: Annotated[int, Field(ge=0, le=100_000)] = 0
    """The number of days until a row's label is known. The window ends this many days before the data date."""
    test_source: Location | None = None
    """The path of a fixed test set, which is used instead of a test split."""
    annotations: Location | None = None
    """The annotations for detection, as a folder of Pascal VOC or YOLO files or a COCO JSON file. Default: found in
    or beside the source."""
    boxes_drawn_on: Keyword[Literal["upright", "stored"]] | None = None
    """Whether detection boxes were drawn on the upright image or on the stored pixels. It matters when an EXIF tag
    rotates the image. Default: inferred."""
    ready_file: Location | None = None
    """A marker file, such as `_SUCCESS`, that must exist before the day's data is read."""
    wait_hours: Annotated[float, Field(gt=0, le=24 * 14)] | None = None
    """The number of hours that Airflow waits for the day's partition, or for the ready file."""
    image_size: tuple[Side, Side] | None = None
    """The `[height, width]` to which images are resized. Default: chosen from the images."""
    images: Location | None = None
    """The folder of the images that a table names by path or by id. Default: found beside the table."""
    audio: Location | None = None
    """The folder of the audio files that a table names by path or by id. Default: found beside the table."""
    sample_rate: Annotated[int, Field(ge=2000, le=48_000)] | None = None
    """The number of samples a second that a model of audio takes. Default: the current release's, or else that of the
    training clips, up to 16,000."""
    clip_seconds: Annotated[float, Field(ge=0.1, le=60)] | None = None
    """The length of the sound that a model of audio takes. Default: the current release's, or else enough for 95% of
    the training clips, up to 10."""
    windows: Windows | None = None
    """Cut rows of sensor readings into windows, each of which is one example."""
    pixel_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The `[low, high]` values of 16-bit or floating-point grey images that become black and white. Default: the
    current release's, or else the range of the training images."""
    max_skipped: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The largest share of rows that may be skipped as unusable. If this key is not set, three skipped rows are
    always allowed."""
    split: Split = Split()
    """How the rows are divided into the training, validation and test splits."""

    @property
    def dated(self) -> bool:
        return bool(self.date_column or self.function or DATE_MARK.search(self.source))

    @property
    def function(self) -> str | None:
        """Return the `module:function` that gives each day's rows, or None if the source is a path."""
        named = FUNCTION_NAME.fullmatch(self.source) and not self.source.startswith(EXAMPLE_PREFIX)
        return self.source if named else None

    @model_validator(mode="before")
    @classmethod
    def _several_label_columns(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(given.get("label"), list | tuple):
            given = given | {"label": None, "label_columns": given["label"]}
        if isinstance(given, dict) and given.get("label_columns") and not given.get("label"):
            return given | {"label": "labels"}
        return given

    @field_validator("source", "test_source", "ready_file")
    @classmethod
    def _readable_path(cls, path: str) -> str:
        patterns = "".join(mark.group(1) or DEFAULT_DATE_MARK for mark in DATE_MARK.finditer(path))
        if patterns and set(re.findall(r"%(.?)", patterns)) not in ({"Y", "m", "d"}, {"y", "m", "d"}):
            raise ValueError("the {date:...} marks must spell one day, with %Y (or %y), %m and %d and nothing else.")
        return path

    @field_validator("ready_file")
    @classmethod
    def _known_marks(cls, path: str) -> str:
        if other := re.search(r"\{.*?\}", DATE_MARK.sub("", path)):
            raise ValueError(f"{other[0]} is not a known placeholder. Write {{date}} for the day.")
        return path

    @field_validator("image_size", mode="before")
    @classmethod
    def _square(cls, size: object) -> object:
        return (size, size) if isinstance(size, int | str) else size

    @field_validator("pixel_range")
    @classmethod
    def _ascending(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not -1e30 < ends[0] < ends[1] < 1e30:
            raise ValueError(f"expected a low value and a higher one, as in [0, 4095], got {list(ends)}.")
        return ends

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.label_columns and (self.label_separator or len(set(self.label_columns)) < 2):
            raise ValueError("a list of labels needs two or more columns of yes or no, and takes no label_separator.")
        for key, folder in {"images": self.images, "audio": self.audio}.items():
            if folder and DATE_MARK.search(folder):
                raise ValueError(f"{key} cannot hold {{date}}. Name the folder above the daily folders.")
        if sum(map(bool, (self.images, self.audio, self.windows))) > 1:
            raise ValueError("a model takes only one of images, audio and windows. Remove the others.")
        if self.windows and (self.label_columns or self.label_separator):
            raise ValueError("a window has one label. Name one column as label, without a label_separator.")
        if self.windows and (self.label or "").casefold() in map(str.casefold, self.windows.channels or ()):
            raise ValueError("the label is among windows.channels, so the model would see it. Remove it there.")
        if self.function and self.ready_file and "/" not in self.ready_file:
            raise ValueError("source is a function, so its rows have no folder. Give ready_file a path.")
        needs_dates = {
            "window_days": self.window_days,
            "label_delay_days": self.label_delay_days,
            "split.by: time": self.split.by == "time",
        }
        for key, value in needs_dates.items():
            if value and not self.dated:
                raise ValueError(f"{key} needs dates. Put {{date}} in source, or name a date_column.")
        if self.wait_hours and not (self.ready_file or DATE_MARK.search(self.source)):
            raise ValueError("wait_hours needs something to wait for. Put {date} in source, or name a ready_file.")
        if self.annotations and DATE_MARK.search(self.annotations):
            raise ValueError(
                "annotations cannot hold {date}. Name the folder above the daily folders, and each "
                "image's annotations are found there."
            )
        if self.test_source and DATE_MARK.search(self.test_source):
            raise ValueError("test_source is a fixed test set, so it cannot hold {date}.")
        if self.test_source and (self.split.by == "time" or "test" in self.split.model_fields_set):
            raise ValueError("test_source takes the place of a test split. Remove it, or split.test and split.by.")
        if both := [name for name in self.add if name.casefold() in map(str.casefold, self.drop)]:
            raise ValueError(f"{quote(both[0])} is in both add and drop. Remove it from one of them.")
        for role, name in {"id": self.id, "weight": self.weight}.items():
            if name and name.casefold() in map(str.casefold, (*self.add, *self.with_image)):
                raise ValueError(
                    f"{quote(name)} is the {role}, which is never a feature. Remove it from add and with_image."
                )
        if self.id and self.id.casefold() == (self.label or "").casefold():
            raise ValueError(f"{quote(self.id)} is the label, so it cannot also be the id.")
        roles = {"add": self.add, "drop": self.drop, "split.key": [self.split.key], "date_column": [self.date_column]}
        roles |= {"weight": [self.weight], "series": self.series}
        for key, names in roles.items():
            for label in filter(None, (self.label, *self.label_columns)):
                if label.casefold() in (name.casefold() for name in names if name):
                    raise ValueError(f"{quote(label)} is the label, so it cannot also be in {key}.")
        return self
