"""The default recipe of a forecaster, the part that each column plays, and the calibration of the intervals."""

from collections.abc import Sequence

import numpy as np

from nighttrain.errors import DataError, counted, quote
from nighttrain.features.date.timezones import DAY
from nighttrain.features.schema import Column, Schema, Steps, Timeline
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.ingest.series.panel import Panel
from nighttrain.ingest.series.sampling import WindowSampler
from nighttrain.ingest.series.stored import BEFORE_THE_TEST, panel_of
from nighttrain.ingest.splits import TRAIN
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.planner import Planner
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.forecasting.augmentation import BURST, LEVEL_SHIFT
from nighttrain.tasks.forecasting.scoring import covered, single_steps
from nighttrain.tasks.forecasting.task import PREDICTION, QUANTILES, Forecasting

_EPOCHS = 16
_FEWEST_STEPS, _MOST_STEPS = 40, 600
_TIMES_EACH_VALUE_IS_SEEN = 300
_LONGEST_HISTORY = 3000
_MOST_CATEGORIES = 30
_WIDENINGS = np.linspace(1, 3, 101)
# Validation days lie between training days, so they are easier than the future. They get this share of the misses,
# or fewer if they are so few that their coverage may be luck.
_SHARE_OF_MISSES = 0.88


class ForecastingPlanner(Planner[Forecasting]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        """Ingest has already refused the columns that a forecast cannot use."""

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        assert spec.forecast
        horizon = spec.forecast.horizon
        batch = spec.train.batch_size or int(np.clip(6144 // horizon, 16, 128))
        steps = _TIMES_EACH_VALUE_IS_SEEN * examples.rows["train"] // (_EPOCHS * batch * horizon)
        recipe = Recipe.of(
            spec,
            "forecaster",
            epochs=spec.train.epochs or _EPOCHS,
            steps=int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS)),
            batch_size=batch,
            hidden=spec.model.hidden or (256, 256),
            dropout=0.1,
            augment=(LEVEL_SHIFT, BURST),
            learning_rate=0.002,
        )
        return recipe.model_copy(update={"averages_weights": True})

    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Forecasting:
        assert spec.forecast
        schema, panel = examples.summary.columns, panel_of(examples, spec.timezone, BEFORE_THE_TEST)
        timeline = panel.timeline
        before = previous if isinstance(previous, Forecasting) else None
        is_like_before = before and before.timeline.frequency == timeline.frequency
        past = spec.forecast.history or (before.history if before and is_like_before else _default_history(timeline))
        label = panel.values[panel.label][panel.splits == TRAIN].astype(np.float64)
        if not len(WindowSampler(panel, TRAIN, past)) or not np.ptp(label):
            raise DataError(
                f"There is nothing to learn from the {counted(len(label), 'step')} before the test days: no series has "
                f"two of them, or {quote(panel.label)} never changes. Check data.series and data.label, or add days."
            )
        steps = {
            panel.label: Steps(column_type=schema.label.type, frequency=timeline.frequency, past=past, is_label=True)
        }
        for column in schema.features:
            if column.name != timeline.time and _changes_over_time(panel, column, before):
                steps[column.name] = Steps(
                    column_type=column.type,
                    frequency=timeline.frequency,
                    past=past,
                    future=timeline.horizon if column.name in timeline.known else 0,
                    categories=_categories(panel, column.name, before),
                )
        dropped = {name: kept for name, kept in (before.steps if before else {}).items() if name not in steps}
        return Forecasting(
            timeline=timeline,
            timezone=spec.timezone,
            quantiles=spec.forecast.quantiles,
            steps=steps | {name: kept for name, kept in dropped.items() if not kept.is_label},
            fixed=tuple(c.name for c in schema.features if c.name not in (*steps, timeline.time)),
            trained_on=panel.times(np.array([panel.first.min(), panel.last.max()])).tolist(),
            validation_rows=examples.summary.rows["validation"],
            deviation=label.std(),
            is_count=bool((label >= 0).all() and (label == label.round()).all()),
        )

    def calibrate(self, spec: Spec, task: Forecasting, truth: np.ndarray, outputs: Outputs) -> Forecasting:
        """Widen the intervals until they cover what they promise on the validation days. They are never narrowed."""
        truth, outputs = single_steps(truth, outputs)
        median = outputs[PREDICTION][:, None]
        coverages = np.array(
            [covered(truth, {QUANTILES: median + each * (outputs[QUANTILES] - median)}).mean() for each in _WIDENINGS]
        )
        misses = 1 - task.promised_coverage
        sampling_error = np.sqrt(misses * (1 - misses) / max(1, task.validation_rows))
        allowed_misses = min(_SHARE_OF_MISSES * misses, max(misses - 1.5 * sampling_error, misses / 4))
        enough = coverages >= min(1 - allowed_misses, coverages.max())
        return task.model_copy(update={"widening": round(float(_WIDENINGS[enough.argmax()]), 2)})


def _default_history(timeline: Timeline) -> int:
    frequency = timeline.frequency
    seasons = 16 if frequency.length == DAY else 2 if frequency.seasons[-1] > 12 else 3
    return int(np.clip(max(seasons * frequency.seasons[-1], 3 * timeline.horizon), 16, _LONGEST_HISTORY))


def _changes_over_time(panel: Panel, column: Column, before: Forecasting | None) -> bool:
    """Any other column is fixed for a series, and given as one value. A column keeps the form that apps give it in."""
    if column.name in panel.timeline.known:
        return True
    if before and column.name in (*before.steps, *before.fixed):
        return column.name in before.steps
    values, starts = panel.values[column.name], panel.cells(np.arange(len(panel)), panel.first)
    return bool((np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)).any())


def _categories(panel: Panel, name: str, before: Forecasting | None) -> tuple[str, ...] | None:
    """Return the baseline's categories in their order, and after them the commonest new ones."""
    if name not in panel.categories:
        return None
    codes = panel.values[name][~np.isnan(panel.values[name])].astype(int)
    commonest = np.argsort(-np.bincount(codes, minlength=len(panel.categories[name])), kind="stable")
    earlier = before.steps[name].categories if before and name in before.steps else None
    return tuple(dict.fromkeys([*(earlier or ()), *panel.categories[name].take(commonest).to_pylist()]))[
        :_MOST_CATEGORIES
    ]
