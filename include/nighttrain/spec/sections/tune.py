"""The spec's `train.tune`."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nighttrain.spec.section import Section, Several


class Range(Section):
    min: float
    """The lowest value to try."""
    max: float
    """The highest value to try."""

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.min >= self.max:
            raise ValueError(f"min must be less than max, but they are {self.min:g} and {self.max:g}.")
        return self


class RateRange(Range):
    min: PositiveFloat


class ShareRange(Range):
    min: NonNegativeFloat
    max: Annotated[float, Field(lt=1)]


class Tune(Section):
    trials: Annotated[int, Field(ge=2, le=1000)] = 12
    """The maximum number of trials in one search."""
    parallel: PositiveInt = 2
    """The number of trials that Airflow runs at the same time."""
    every_days: PositiveInt = 30
    """The number of days for which the best hyperparameters are reused before the next search."""
    learning_rate: RateRange | None = None
    """The range of learning rates to search, on a log scale. Default: 0.0002 to 0.03, if nothing else is tuned."""
    dropout: ShareRange | None = None
    """The range of dropout rates to search, as in `{min: 0, max: 0.4}`."""
    batch_size: Annotated[Several[PositiveInt], Field(min_length=1)] | None = None
    """The batch sizes to try."""
    hidden: Annotated[tuple[Several[Annotated[int, Field(gt=0, le=65_536)]], ...], Field(min_length=1)] | None = None
    """The dense layers to try. Each choice is a list of widths."""

    @property
    def count(self) -> int:
        """Return the number of trials: at most one for the spec's own settings and one for each combination."""
        sizes = [self.trials if isinstance(values, Range) else len(values) for values in self.ranges.values()]
        return min(self.trials, 1 + math.prod(sizes))

    @property
    def ranges(self) -> dict[str, Any]:
        """Return the search space, by spec key. If the spec gives none, the learning rate is tuned."""
        given = {
            "train.learning_rate": self.learning_rate,
            "train.batch_size": self.batch_size,
            "model.dropout": self.dropout,
            "model.hidden": self.hidden,
        }
        ranges = {key: value for key, value in given.items() if value}
        return ranges or {"train.learning_rate": Range(min=2e-4, max=3e-2)}
