"""The spec's `data` section."""

import codecs
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from nighttrain.errors import quote
from nighttrain.spec.cloud import Location
from nighttrain.spec.section import FUNCTION_NAME, FunctionName, Keyword, Section, Several, Text

DATE_MARK = re.compile(r"\{date(?::([^{}]+))?\}")
DEFAULT_DATE_MARK = "%Y-%m-%d"
EXAMPLE_PREFIX = "example:"

Share = Annotated[float, Field(ge=0, lt=1)]
Days = Annotated[int, Field(gt=0, le=100_000)]
Side = Annotated[int, Field(ge=4, le=4096)]


def is_file_encoding(name: str) -> bool:
    """Python's codecs include some for host names and for source code, which can give what is not text."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")


class Split(Section):
    by: Keyword[Literal["hash", "time"]] = "hash"
    """By a hash of the key, or with the newest days as the test split."""
    key: Text | None = None
    """A column, or for image files a regular expression on the name. Rows of one key stay together. Default: the row's
    values."""
    validation: Share = 0.1
    """The share of the rows that picks the best epoch."""
    test: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The share of test rows, for a hash split."""
    test_days: Days = 7
    """The days of test rows, for a time split."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by == "hash" and "test_days" in self.model_fields_set:
            raise ValueError("test_days belongs to a time split. Add by: time, or give a share as test.")
        if self.by == "time" and "test" in self.model_fields_set:
            raise ValueError("a time split tests on whole days. Give test_days in place of test.")
        if self.by == "hash" and self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows to train on. Together they must be under 1.")
        return self


class Reading(Section):
    """How the bytes of a file become cells. Each key settles something that is otherwise found by looking."""

    columns: Several[Text] | None = None
    """The names, for files without a header row."""
    missing: Several[str] = ()
    """Further spellings of a missing value."""
    date_format: Text | None = None
    """A `strptime` pattern, for dates that are ambiguous or unusual. Default: inferred."""
    decimal: Literal[".", ","] | None = None
    """The mark before decimals. Default: inferred."""
    encoding: Text | None = None
    """Any encoding that Python knows. Default: inferred."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """One character, or `tab`. Default: inferred."""
    header_line: PositiveInt | None = None
    """The line or row on which the header stands, counted from 1. Default: inferred."""
    sheet: Text | None = None
    """The sheet of a workbook. Default: the only one."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        if not is_file_encoding(name):
            raise ValueError(f"{quote(name)} is no encoding. Try utf-8, utf-16, cp1252, cp949 or cp932.")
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
    """A file, folder or glob, on a disk or in `gs://`. `{date}` or `{date:%Y/%m/%d}` marks daily partitions.
    `example:NAME` is an example's data, and `module:function` a function of the day."""
    prepare: FunctionName | None = None
    """`module:function` from a pandas frame to a pandas frame."""
    label: Text | None = None
    """The column to predict; a table needs it. Class folders and IDX files need none, and detection takes none. For
    generation, the class to ask for."""
    drop: Several[Text] = ()
    """Columns that the model must not see."""
    types: dict[Text, Keyword[Literal["number", "category", "date"]]] = Field(default_factory=dict)
    """By column, as in `{hour: category}`. Default: inferred."""
    with_image: Several[Text] = ()
    """For a table of images: further columns that the model sees together with the image."""
    retired_classes: Several[Text] = ()
    """Classes that the model should no longer have. Their rows or boxes are skipped, and later classes move up."""
    date_column: Text | None = None
    """Dates inside the rows, in place of `{date}`. It is also a feature, unless dropped."""
    window_days: Days | None = None
    """How many days a run reads. Default: all."""
    label_delay_days: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Labels are known this much later, so the window ends this much earlier."""
    test_source: Location | None = None
    """A fixed test set, in place of a test split."""
    annotations: Location | None = None
    """For detection: a folder of Pascal VOC or YOLO files, or COCO's JSON. Default: in or beside the source."""
    boxes_drawn_on: Keyword[Literal["upright", "stored"]] | None = None
    """For detection, where EXIF turns an image. Default: inferred."""
    ready_file: Location | None = None
    """A file, such as `_SUCCESS`, without which the day is not read."""
    wait_hours: Annotated[float, Field(gt=0, le=24 * 14)] | None = None
    """How long Airflow waits for the day's partition, or for the ready file."""
    image_size: tuple[Side, Side] | None = None
    """`[height, width]`. Default: from the images."""
    max_skipped: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The share of rows that may be skipped. Unless it is set, three are always allowed."""
    split: Split = Split()
    """Which rows train, which validate and which test."""

    @property
    def dated(self) -> bool:
        return bool(self.date_column or self.function or DATE_MARK.search(self.source))

    @property
    def function(self) -> str | None:
        """The source, if it is a function that gives each day's rows."""
        named = FUNCTION_NAME.fullmatch(self.source) and not self.source.startswith(EXAMPLE_PREFIX)
        return self.source if named else None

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
            raise ValueError(f"{other[0]} stands for nothing. The day is {{date}}.")
        return path

    @field_validator("image_size", mode="before")
    @classmethod
    def _square(cls, size: object) -> object:
        return (size, size) if isinstance(size, int | str) else size

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.date_column and DATE_MARK.search(self.source):
            raise ValueError("the dates come from {date} in source or from date_column, not both. Remove one.")
        if self.function and (self.date_column or (self.ready_file and "/" not in self.ready_file)):
            raise ValueError(
                "a function's rows are of the day asked for, and in no folder. "
                "Remove date_column, and give ready_file a path."
            )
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
                "annotations cannot hold {date}. Name the folder above the days: each image finds its own."
            )
        if self.test_source and DATE_MARK.search(self.test_source):
            raise ValueError("test_source is a fixed test set, so it cannot hold {date}.")
        if self.test_source and (self.split.by == "time" or "test" in self.split.model_fields_set):
            raise ValueError("test_source takes the place of a test split. Remove it, or split.test and split.by.")
        roles = {"drop": self.drop, "split.key": [self.split.key], "date_column": [self.date_column]}
        for key, names in roles.items():
            if self.label and self.label.casefold() in (name.casefold() for name in names if name):
                raise ValueError(f"{quote(self.label)} is the label, so it cannot also be in {key}.")
        return self
