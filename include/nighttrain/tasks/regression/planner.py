"""Fitting the scale of a regression's label."""

from statistics import median

from nighttrain.errors import DataError, SpecError, quote
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.dense.planner import DensePlanner
from nighttrain.tasks.regression.task import Regression

_LONG_TAIL_MEDIANS = 8
# With a high power, training would spend most of its epochs on moving the zeros ever closer to zero.
_USUAL_POWER, _POWER_FOR_MANY_ZEROS = 1.8, 1.3


class RegressionPlanner(DensePlanner[Regression]):
    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Regression:
        name = examples.summary.columns.label.name
        label = examples.summary.train.columns[name]
        if label.minimum == label.maximum:
            raise DataError(f"The label {quote(name)} is {label.mean:g} in every training row. Check data.label.")
        has_long_tail, scale = _has_long_tail(label), spec.train.label_scale
        if scale == "log":
            _check_log_scale(spec, name, label)
        # The user's own code is written for standardised targets.
        suits_log = has_long_tail and not (spec.model.function or spec.train.dataset)
        if scale is None and isinstance(previous, Regression):
            scale = previous.scale if label.minimum >= 0 and not spec.model.function else "linear"
        scale = scale or ("log" if suits_log else "linear")
        return Regression(
            mean=label.mean,
            deviation=label.variance**0.5,
            scale=scale,
            never_negative=has_long_tail or scale == "log",
            highest=2 * label.maximum if scale == "log" else 0,
            tweedie_power=_POWER_FOR_MANY_ZEROS if label.median == 0 else _USUAL_POWER,
            suggests_log_scale=suits_log and scale == "linear" and not spec.train.label_scale,
        )


def _has_long_tail(label: ColumnStatistics) -> bool:
    """Return whether no label is negative and the top 1.5% are many times the median. One outlier is not a tail."""
    positive = [value for value in label.quantiles if value > 0]
    if label.minimum < 0 or not positive:
        return False
    if label.median == 0:  # The zeros already make it lopsided, so less is asked of the other labels.
        return label.quantiles[-2] > 2 * median(positive)
    return label.quantiles[-2] >= _LONG_TAIL_MEDIANS * label.median


def _check_log_scale(spec: Spec, name: str, label: ColumnStatistics) -> None:
    if spec.model.function:
        raise SpecError(
            f"{spec.file.name}: train.label_scale: log is for the built-in models. Remove it, or model.function."
        )
    if label.minimum < 0:
        raise DataError(
            f"train.label_scale: log needs labels of 0 or more, and {quote(name)} goes down to {label.minimum:g}. "
            "Correct those rows, or set it to linear."
        )
