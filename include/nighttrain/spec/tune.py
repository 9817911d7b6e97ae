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
            raise ValueError(f"min must be under max, and they are {self.min:g} and {self.max:g}.")
        return self


class RateRange(Range):
    min: PositiveFloat


class ShareRange(Range):
    min: NonNegativeFloat
    max: Annotated[float, Field(lt=1)]


class Tune(Section):
    trials: Annotated[int, Field(ge=2, le=1000)] = 12
    """The most trainings of one tuning."""
    parallel: PositiveInt = 2
    """How many trials Airflow runs at once."""
    every_days: PositiveInt = 30
    """How long the best settings are kept."""
    learning_rate: RateRange | None = None
    """A range, on a log scale. Default: 0.0002 to 0.03, if nothing else is tuned."""
    dropout: ShareRange | None = None
    """A range, as in `{min: 0, max: 0.4}`."""
    batch_size: Annotated[Several[PositiveInt], Field(min_length=1)] | None = None
    """The choices."""
    hidden: Annotated[tuple[Several[Annotated[int, Field(gt=0, le=65_536)]], ...], Field(min_length=1)] | None = None
    """The choices, each a list of widths."""

    @property
    def count(self) -> int:
        """Of the trials: no more than the spec's own settings and each combination of the choices."""
        sizes = [self.trials if isinstance(values, Range) else len(values) for values in self.ranges.values()]
        return min(self.trials, 1 + math.prod(sizes))

    @property
    def ranges(self) -> dict[str, Any]:
        """By the key of the spec that each stands for. Where none is given, the learning rate is tuned."""
        given = {
            "train.learning_rate": self.learning_rate,
            "train.batch_size": self.batch_size,
            "model.dropout": self.dropout,
            "model.hidden": self.hidden,
        }
        return {key: value for key, value in given.items() if value} or {
            "train.learning_rate": Range(min=2e-4, max=3e-2)
        }
