"""The spec's keys for the gate: `evaluate`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from nighttrain.spec.section import Keyword, Section, Several, Text

Rate = Annotated[float, Field(gt=0, lt=1)]


class Limit(Section):
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a limit needs min or max, as in {min: 0.8}.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"no value is at least {self.min:g} and at most {self.max:g}.")
        return self


class Threshold(Section):
    """A decision threshold, given as a number or as the precision or recall to fit it for."""

    value: Rate | None = None
    """The model predicts the positive class when its probability is at least this value."""
    precision: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold to reach this precision on the validation split."""
    recall: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold to reach this recall on the validation split."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("expected a number, {precision: 0.9} or {recall: 0.9}.")
        return self


class Slice(Section):
    column: Text
    """The column to slice by. It may be one that `data.drop` hides from the model."""
    edges: Several[float] = ()
    """The values at which a numeric column is cut into slices. Default: one slice per value, or the quartiles."""

    @field_validator("edges")
    @classmethod
    def _ascending(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(edges)))


class Evaluate(Section):
    metric: Keyword[Text] | None = None
    """The metric that decides whether the candidate is released. Default: chosen from the data."""
    require: Keyword[Literal["not_worse", "better"]] = "not_worse"
    """Whether the candidate must be better than the baseline, or only not worse."""
    tolerance: NonNegativeFloat | None = None
    """How much worse than the baseline the candidate may score and still pass, in the metric's units. The default
    allows for the randomness of training: 2.5% of an error such as `rmse`, and at most 0.005 of a share such as
    `accuracy`."""
    slices: Several[Slice] = ()
    """The groups of test rows that are also judged separately. Each is a column's name, or a mapping such as
    `{column: age, edges: [30, 50]}`."""
    limits: dict[Keyword[Text], Limit] = Field(default_factory=dict)
    """Fixed bounds that the candidate's metrics must meet, as in `{recall: {min: 0.8}, log_loss: {max: 0.4}}`."""
    positive: Text | None = None
    """The positive class in binary classification. Default: inferred."""
    threshold: Threshold | None = None
    """The decision threshold for two classes, or for each of several labels. Give a number, or one of the next
    three keys. Default: 0.5, or fitted."""
    reference: bool | None = None
    """Whether the report shows the score of boosted trees, or for text of TF-IDF with a linear model, beside the
    candidate's. It decides nothing. Default: on the nights on which `train.tune` searches."""

    @field_validator("threshold", mode="before")
    @classmethod
    def _plain_number(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"value": given}

    @field_validator("slices", mode="before")
    @classmethod
    def _plain_names(cls, given: object) -> object:
        slices = given if isinstance(given, list) else [given]
        return [{"column": item} if isinstance(item, str) else item for item in slices]
