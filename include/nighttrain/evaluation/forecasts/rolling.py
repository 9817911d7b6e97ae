"""The test set of a forecaster: forecasts from rolling origins, with one row for each step that has a value."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError
from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.forecasts.charts import series_charts
from nighttrain.evaluation.forecasts.points import days_of, groups_of, rolling_origins, truth_of
from nighttrain.evaluation.slices import slice_masks
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.features.base import Feed
from nighttrain.features.number import NumberType
from nighttrain.features.schema import Column, fold
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.ingest.selection import Selection
from nighttrain.ingest.series.sampling import WindowSampler
from nighttrain.ingest.series.stored import panel_of
from nighttrain.ingest.settings import STEP
from nighttrain.ingest.splits import TEST, TRAIN
from nighttrain.spec import Spec
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.outputs import Outputs, concatenate
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.signature import Signature

_AHEAD = " ahead"
"""In a feed of single steps, this entry says which step of its forecast each row is."""
_STEPS_IN_BATCH = 20_000
_FEWEST_USUAL_GROUPS = 2


class RollingOrigins(TestSet):
    def __init__(
        self, spec: Spec, examples: ExamplesArtifact, selection: Selection | None = None, one_origin: bool = False
    ) -> None:
        """The steps to forecast are those of the test split, or else those on the days of `selection`.

        With `one_origin`, each series has only the forecast that is made just before those days.
        """
        super().__init__(spec, examples, selection)
        self._panel = panel = panel_of(examples, spec.timezone)
        horizon = panel.timeline.horizon
        if selection is None:
            tested = panel.places(np.flatnonzero(panel.splits == TEST))[1]
            first, last = tested.min(), tested.max()
            self._points = rolling_origins(panel, first, last, range(first - 1, max(first, last - horizon + 1)))
            if not len(self._points):
                raise DataError("No series has values both on the test days and before them. Check data.series.")
            return
        steps = np.arange(panel.first.min(), panel.last.max() + 1)
        steps = steps[np.isin(days_of(panel, steps), selection.identities["day"])]
        first, last = (steps[0], steps[-1]) if len(steps) else (0, -1)
        origins = range(first - 1, first) if one_origin else range(first - horizon, last)
        self._points = rolling_origins(panel, first, last, origins)

    def __len__(self) -> int:
        return len(self._points)

    def _sliced_columns(self) -> pa.RecordBatch:
        points, sliced = self._points, {fold(each.column) for each in self._spec.evaluate.slices}
        cells = self._panel.cells(points.series, points.targets)
        names = [c.name for c in self._schema.columns if fold(c.name) in sliced - {fold(self._panel.timeline.time)}]
        columns = {name: self._panel.column_at(name, points.series, cells) for name in names}
        return pa.record_batch(columns | {STEP: points.ahead})

    @cached_property
    def rows(self) -> LabelledRows:
        step = Column(name=STEP, type=NumberType.name, whole=True)
        schema = self._schema.model_copy(update={"features": (step, *self._schema.features)})
        slices = slice_masks(self._spec, schema, self._sliced_columns())
        labels, groups = truth_of(self._panel, self._points), groups_of(self._points, self._panel.timeline.horizon)
        return LabelledRows(labels, groups, slices, self.examples, usual_groups=_FEWEST_USUAL_GROUPS)

    def rows_after(self, day: date | None) -> np.ndarray:
        return days_of(self._panel, self._points.targets) > (day or date.max).toordinal()

    def predictions(self, scored: ScoredModel) -> Predictions:
        model, points = scored.model, self._points
        forecasts = concatenate([scored.run(feed) for feed in self.feeds(model.signature)])
        outputs = {name: values[points.forecast, points.ahead - 1] for name, values in forecasts.items()}
        # A model that trained on any step after the origin knows more than it could have known then.
        seen = days_of(self._panel, points.origins + 1) <= (model.last_day or date.max).toordinal()
        return Predictions(scored.name, scoring_of(model.signature.task), outputs, seen)

    def feeds(self, signature: Signature) -> Iterator[Feed]:
        series, origins = self._points.forecasts
        size = max(16, _STEPS_IN_BATCH // self._panel.timeline.horizon)
        for first in range(0, len(series), size):
            yield self._feed(signature, series[first : first + size], origins[first : first + size])

    def feed_of(self, signature: Signature, rows: np.ndarray) -> Feed:
        points = self._points
        return self._feed(signature, points.series[rows], points.origins[rows]) | {_AHEAD: points.ahead[rows]}

    def runner_for_rows(self, model: ScoredModel) -> Runner:
        def run(feed: Feed) -> Outputs:
            forecasts = model.run({name: values for name, values in feed.items() if name != _AHEAD})
            return {name: values[np.arange(len(values)), feed[_AHEAD] - 1] for name, values in forecasts.items()}

        return run

    def training_feed(self, signature: Signature, size: int) -> Feed:
        windows = WindowSampler(self._panel, TRAIN, signature.history).draw(size, np.random.default_rng(0))
        return self._feed(signature, *windows)

    def illustrations(self, predictions: Predictions) -> list[Detail]:
        truth = self.rows.truth(predictions.scoring)
        return list(series_charts(self._panel, self._points, truth, predictions))

    def _feed(self, signature: Signature, series: np.ndarray, origins: np.ndarray) -> Feed:
        return signature.feed(self._panel.windows(signature.inputs, series, origins))
