"""Forecasting with a release, from the raw history of some time series."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain import progress
from nighttrain.errors import DataError, SpecError, counted, listing, quote
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.category import CategoryType
from nighttrain.features.date.timezones import DAY
from nighttrain.features.schema import Column
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.ingest.inference.profiling import profile_source
from nighttrain.ingest.readers import Source
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.series.panel import Panel
from nighttrain.ingest.series.stored import stored_rows
from nighttrain.prediction.predictor import Predictor, Row
from nighttrain.prediction.reading import InputReader
from nighttrain.spec import Spec
from nighttrain.tasks.forecasting.task import Forecasting
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.signature import Signature
from nighttrain.validation.series import other_frequency, repeated_times

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_STEPS_IN_BATCH = 20_000


class Forecaster:
    """Forecasts each series in `given` from its own last value. Later rows give the columns that are known in advance.

    With `history`, the values come from those records, and `given` has only the later rows. All series then start from
    the newest step.
    """

    def __init__(
        self,
        spec: Spec,
        signature: Signature,
        run: Runner,
        trained_on: ExamplesSummary | None,
        given: "Path | pd.DataFrame | None",
        prepared: bool = False,
        history: ExamplesArtifact | None = None,
    ) -> None:
        assert isinstance(signature.task, Forecasting)
        self._signature, self._task, self._run, self._history = signature, signature.task, run, history
        self._timeline = timeline = signature.task.timeline
        self._input = InputReader(spec, signature, trained_on, prepared)
        self._sources = [] if given is None else self._input.sources(given)
        self._columns = [*(Column(name=name, type=CategoryType.name) for name in timeline.series), *signature.columns]
        answers = [*self._task.prediction_columns(scoring_of(self._task).trivial(0)), "error"]
        if both := set(answers) & {*timeline.series, timeline.time}:
            raise SpecError(
                f"Forecasts have a column of their own called {listing(both)}. Rename that one in the data."
            )
        self.columns = [*timeline.series, timeline.time, *answers]
        self._unread: list[str] = []

    def rows(self) -> Iterator[Row]:
        """Yield a row for each series and step, and then one with the error for each row that could not be read."""
        panel, timeline = self._panel(), self._timeline
        series = np.arange(len(panel))
        newest = panel.newest_known(panel.label, series, panel.last)
        if (newest < 0).all():
            raise DataError(f"No row has a value of {quote(panel.label)}. Give the recent history of each series.")
        origins = np.where(newest >= 0, panel.places(newest)[1], panel.last)
        can_be_forecast = newest >= 0
        if self._history:
            origins = np.full(len(panel), origins[can_be_forecast].max())
            can_be_forecast = panel.has_history(series, origins, min(timeline.horizon, self._task.history))
        chosen = np.flatnonzero(can_be_forecast)
        self._check_known_columns(panel, chosen, origins[chosen])
        size = max(16, _STEPS_IN_BATCH // timeline.horizon)
        for first in range(0, len(chosen), size):
            part = chosen[first : first + size]
            yield from self._forecasts(panel, part, origins[part])
            progress.report("Forecasting", first + len(part), len(chosen))
        # A series that has ended needs no forecast. One that has not begun is reported.
        for number in np.flatnonzero(newest < 0).tolist():
            name = panel.names.slice(number, 1).to_pylist()[0]
            yield name | {"error": f"This series has no value of {quote(panel.label)} yet, so it cannot be forecast."}
        yield from ({"error": message} for message in self._unread)

    def _forecasts(self, panel: Panel, series: np.ndarray, origins: np.ndarray) -> Iterator[Row]:
        timeline = self._timeline
        outputs = self._run(self._signature.feed(panel.windows(self._signature.inputs, series, origins)))
        of_steps = {name: values.reshape(-1, *values.shape[2:]) for name, values in outputs.items()}
        steps = (origins[:, None] + np.arange(1, timeline.horizon + 1)).ravel()
        times = panel.times(steps)
        has_whole_days = timeline.frequency.length >= DAY and panel.newest_time % DAY == 0
        columns: dict[str, Any] = {
            **{name: panel.names[name].take(series.repeat(timeline.horizon)).to_pylist() for name in timeline.series},
            timeline.time: np.datetime_as_string(
                times.astype("datetime64[s]"), "D" if has_whole_days else "s"
            ).tolist(),
            **self._task.prediction_columns(of_steps),
        }
        rows = np.flatnonzero(panel.exists(steps)).tolist()
        return ({name: values[row] for name, values in columns.items()} for row in rows)

    def _panel(self) -> Panel:
        names, label, time = [column.name for column in self._columns], self._signature.label, self._timeline.time
        tables = [pa.table(rows) for source in self._sources for rows in self._parsed(source)]
        if self._history:
            past = stored_rows(self._history)[0].select(names)
            newest = pc.max(past[time])
            coming = [table.filter(pc.greater(table[time], newest)).drop_columns(label) for table in tables]
            tables = [past, *coming]
        if not sum(map(len, tables)):
            raise DataError(f"There is no row to forecast from. {' '.join(self._unread[:1])}".strip())
        table = pa.concat_tables(tables, promote_options="permissive")
        panel = Panel.of(table, np.zeros(len(table), np.int8), self._timeline, self._signature.timezone, label)
        if (repeated := repeated_times(panel)) and repeated.kind == "broken":
            raise DataError(repeated.message)
        if not self._history and (found := other_frequency(panel)):
            log.warning(
                "This history mostly has one value every %s, and the model was trained on one every %s. The steps in "
                "between count as %s, and the forecast has the model's frequency.",
                found,
                self._timeline.frequency,
                "zero" if self._timeline.gaps_are_zero else "missing",
            )
        return panel

    def _parsed(self, whole: Source) -> Iterator[pa.RecordBatch]:
        source, settings, timeline = self._input.prepared(whole), self._input.settings, self._timeline
        found = profile_source(settings, source, None, None)
        needed = (
            [*timeline.series, timeline.time, *timeline.known] if self._history else [c.name for c in self._columns]
        )
        if absent := [name for name in needed if found.columns and not found.evidence(name)]:
            raise DataError(
                f"{source.name}: the model needs {listing(absent)}, which this input does not have. "
                f"The columns are {listing(found.columns, 30)}."
            )
        data = settings.data.model_copy(update={"series": timeline.series, "date_column": timeline.time})
        parser = RowParser(replace(settings, data=data), self._columns, self._input.spellings(self._columns, found))
        for batch in source.batches():
            parsed = parser.parse(source, batch)
            self._unread += [message for _, message in parsed.skips(source, batch)]
            yield parsed.rows.filter(parsed.usable)

    def _check_known_columns(self, panel: Panel, series: np.ndarray, origins: np.ndarray) -> None:
        timeline = self._timeline
        steps = origins[:, None] + np.arange(1, timeline.horizon + 1)
        lacks_a_row = (panel.rows[panel.cells(series[:, None], steps)] == 0) & panel.exists(steps)
        if not (timeline.known and lacks_a_row.any()):
            return
        remedy = f"Add a row for each series and each of the next {counted(timeline.horizon, 'step')}"
        remedy += " to score.source." if self._history else f", with {quote(panel.label)} left empty."
        if lacks_a_row.all():
            raise DataError(f"The model needs the coming values of {listing(timeline.known)}. {remedy}")
        log.warning(
            "%s of %s lack a row with %s, and are forecast as if that were as usual. %s",
            counted(int(lacks_a_row.sum()), "coming step"),
            listing(panel.name_of(number) for number in series[lacks_a_row.any(axis=1)]),
            listing(timeline.known),
            remedy,
        )


def predictor_for(
    spec: Spec,
    signature: Signature,
    run: Runner,
    trained_on: ExamplesSummary | None,
    given: "Path | pd.DataFrame",
    prepared: bool = False,
    **options: Any,
) -> Predictor | Forecaster:
    """Return what predicts with this model. The arguments are those of `Predictor`."""
    if not signature.history:
        return Predictor(spec, signature, run, trained_on, given, prepared, **options)
    if options.get("explain"):
        raise SpecError("Single forecasts cannot be explained. The run's report shows how much each column matters.")
    return Forecaster(spec, signature, run, trained_on, given, prepared)
