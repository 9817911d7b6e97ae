"""The part of a spec that ingest reads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

from nighttrain import cloud
from nighttrain.features.base import ParseOptions
from nighttrain.features.category import CategoryType
from nighttrain.features.date import DateType
from nighttrain.features.number import NumberType
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.media_search import MediaSearch, local_path
from nighttrain.ingest.readers.nesting import is_part, lists_behind
from nighttrain.spec import Spec
from nighttrain.spec.paths import locate_path, resolve_path
from nighttrain.spec.sections.data import Data
from nighttrain.spec.tasks import Forecast

STEP = "step"
"""Forecasts can be sliced by how far ahead they are, as if that were a column of this name."""


@dataclass(frozen=True)
class IngestSettings:
    data: Data
    task: str
    timezone: str
    start_date: date | None
    sliced_columns: tuple[str, ...]
    """The columns of `evaluate.slices`. The records carry them even if the model does not see them."""
    file: Path
    """The spec's file. Relative paths start at its folder, and messages name it."""
    access: cloud.Access
    """The credentials for sources in a bucket."""
    looks_for_media: bool = True
    """This is false for a model of a table, which must not change because images or sounds lie beside it."""
    forecast: Forecast | None = None

    @classmethod
    def of(cls, spec: Spec, access: cloud.Access) -> Self:
        forecast = spec.forecast
        sliced = tuple(each.column for each in spec.evaluate.slices if not (forecast and fold(each.column) == STEP))
        return cls(
            spec.data, spec.task, spec.timezone, spec.start_date, sliced, spec.file, access, not forecast, forecast
        )

    def for_model(self, columns: Iterable[str] = (), by_position: Iterable[str] = ()) -> Self:
        """Return the settings with which the readers also serve a model that takes these columns.

        `by_position` names the lists that the model has by position. A dropped column is left unread unless that
        model or another key needs it.
        """
        data = self.data
        in_a_role = [
            *filter(None, (data.label, data.id, data.date_column, data.split.key, data.weight)),
            *self.sliced_columns,
            *filter(None, (data.windows.recording, data.windows.time) if data.windows else ()),
        ]
        named_positions = (name for name in (*in_a_role, *data.drop, *data.types) if "." in name)
        lists = {*map(fold, (*data.by_position, *by_position)), *lists_behind(named_positions)}
        needed = [*in_a_role, *columns]
        unread = [
            name
            for name in data.drop
            if not (data.prepare or any(fold(other) == fold(name) or is_part(other, name) for other in needed))
        ]
        data = data.model_copy(update={"by_position": tuple(sorted(lists))})
        return replace(self, data=data.without_reading(unread))

    def resolve(self, path: str) -> Path:
        return resolve_path(self.file, path)

    def locate(self, path: str) -> str:
        return locate_path(self.file, path)

    def declared_type(self, column: str) -> str | None:
        """Return the name of the type that the spec gives this column, or None if it gives none."""
        return self._declared_types.get(fold(column))

    def parse_options(self, column: str, spelling: str = "") -> ParseOptions:
        return ParseOptions(self.data, self.timezone, spelling, declared=self.declared_type(column) is not None)

    @cached_property
    def media_search(self) -> MediaSearch:
        named = self.data.images or self.data.audio
        folder = local_path(self.file.parent, self.locate(named)) if named else None
        return MediaSearch(folder, self.looks_for_media, self.access)

    @cached_property
    def _declared_types(self) -> dict[str, str]:
        declared: dict[str, str] = {fold(column): kind for column, kind in self.data.types.items()}
        if self.data.date_column:
            declared[fold(self.data.date_column)] = DateType.name
        if self.data.weight:
            declared[fold(self.data.weight)] = NumberType.name
        return declared | dict.fromkeys(map(fold, self.data.series), CategoryType.name)
