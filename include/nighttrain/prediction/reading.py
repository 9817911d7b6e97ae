"""Reading the rows to predict for, in the way that ingest read a model's training rows."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.errors import DataError
from nighttrain.features.registry import MEDIA_TYPES, type_of, without_bulky
from nighttrain.features.schema import Column, fold
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.ingest.inference.column_types import choose_spellings
from nighttrain.ingest.inference.profiling import SourceProfile, profile_source
from nighttrain.ingest.prepare import PreparedSource, raw_columns
from nighttrain.ingest.readers import Source
from nighttrain.ingest.readers.media_columns import TableWithMedia
from nighttrain.ingest.readers.tables.frames import DataFrameSource
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.discovery import sources_in
from nighttrain.ingest.sources.files import glob_paths
from nighttrain.spec import Spec
from nighttrain.tasks.signature import Signature
from nighttrain.user_code import code_digest

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class InputReader:
    def __init__(self, spec: Spec, signature: Signature, trained_on: ExamplesSummary | None, is_prepared: bool) -> None:
        self._signature, self._trained_on = signature, trained_on
        takes_files = signature.bulky_input is not None and signature.bulky_input.type in MEDIA_TYPES
        settings = replace(
            IngestSettings.of(spec, DEFAULT_ACCESS), timezone=signature.timezone, looks_for_media=takes_files
        )
        raw = trained_on.preparation.raw_columns if trained_on and trained_on.preparation else []
        self.settings = settings.for_model(
            [column.name for column in (*signature.columns, *raw)], trained_on.lists_by_position if trained_on else ()
        )
        self._preparation = trained_on.preparation if trained_on and not is_prepared else None
        self._has_warned = False

    def sources(self, given: "Path | pd.DataFrame") -> list[Source]:
        settings = self.settings
        if not isinstance(given, Path):
            others = [*(column.name for column in without_bulky(self._signature.columns)), *settings.data.drop]
            frame = DataFrameSource(given, "the frame", settings.data)
            return [TableWithMedia(frame, Path.cwd(), others, settings.media_search)]
        paths = glob_paths(given.absolute())
        if found := sources_in(_for_unlabelled(settings, paths), paths) if paths else []:
            return [source for source, _ in found]
        raise DataError(f"There is nothing to read at {given}. Give a table, an image, a sound, or a folder of them.")

    def prepared(self, source: Source) -> Source:
        """Apply the `data.prepare` function that the model was trained with, whatever the spec names now."""
        preparation = self._preparation
        if not preparation:
            return source
        settings = replace(self.settings, data=self.settings.data.model_copy(update={"prepare": preparation.function}))
        was_edited = code_digest(settings.file, {"data.prepare": preparation.function}) != preparation.code
        if was_edited and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s has been edited since this model was trained, and is applied as it is now.", preparation.function
            )
        found = profile_source(settings, source, None, None)
        return PreparedSource(
            settings, source, found, raw_columns(settings, [(source, found)], preparation.raw_columns), [found]
        )

    def spellings(self, columns: Sequence[Column], found: SourceProfile) -> Mapping[str, str]:
        """Where a few rows leave a decimal mark or the order of a date open, it is as in the training data."""
        as_in_training = {
            fold(column.name): self._trained_on.spellings[column.name]
            for column in columns
            if self._trained_on and column.name in self._trained_on.spellings and _is_format_ambiguous(found, column)
        }
        found = found.model_copy(update={"settled": as_in_training})
        return choose_spellings(self.settings.data, columns, found, [found])


def _is_format_ambiguous(found: SourceProfile, column: Column) -> bool:
    evidence = found.evidence(column.name)
    return bool(evidence and column.type in evidence.two_ways and not evidence.favoured(type_of(column).spellings))


def _for_unlabelled(settings: IngestSettings, paths: Sequence[Path]) -> IngestSettings:
    """Drop the label from `data.columns` if the files have no header and lack the label column."""
    data = settings.data
    if not data.columns:
        return settings
    try:
        for source, _ in sources_in(settings, paths)[:1]:
            next(source.batches())
    except DataError:
        columns = tuple(name for name in data.columns if fold(name) != fold(data.label or ""))
        return replace(settings, data=data.model_copy(update={"columns": columns}))
    return settings
