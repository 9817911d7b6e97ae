"""What the gate decided, check by check."""

from typing import Literal

from nighttrain.errors import counted
from nighttrain.evaluation.comparison import TRIVIAL_MODEL, Comparison, Metrics
from nighttrain.store import Document, Record
from nighttrain.tasks.base.details import Detail

CheckKind = Literal["sanity", "baseline", "slice", "anchor", "limit", "trivial", "coverage"]
"""A verdict lists its checks in this order."""
CheckStatus = Literal["passed", "failed", "forced", "not judged"]

FORCEABLE = ("baseline", "anchor", "slice", "coverage")

_SLICES_NAMED = 3


class Check(Record):
    kind: CheckKind
    status: CheckStatus
    sentence: str
    comparison: Comparison | None = None
    least_gain: float | None = None
    """The comparison's gain had to reach this. It is negative where a loss is tolerated."""


class Verdict(Record):
    metric: str
    checks: list[Check]
    metrics: Metrics
    baseline_metrics: Metrics
    """These are the trivial model's metrics if there is no baseline to score."""
    beats_anchor: bool
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(check.status != "failed" for check in self.checks)

    @property
    def baseline_name(self) -> str:
        """Return the name of the model that `baseline_metrics` were measured on."""
        for check in self.checks:
            if check.kind == "baseline" and check.comparison:
                return check.comparison.against
        return TRIVIAL_MODEL

    @property
    def reasons(self) -> list[str]:
        """Return the failed checks. If none failed, return the forced checks and those on the whole test set."""
        if self.passed:
            whole = [check.sentence for check in self.checks if check.status == "passed" and check.kind != "slice"]
            return [*self.forced, *whole]
        failed = [check for check in self.checks if check.status == "failed"]
        slices = [check for check in failed if check.kind == "slice"]
        slices.sort(key=lambda check: (check.comparison and check.comparison.gain) or 0)
        reasons = [check.sentence for check in failed if check not in slices[_SLICES_NAMED:]]
        if slices[_SLICES_NAMED:]:
            reasons.append(f"The report has {counted(len(slices) - _SLICES_NAMED, 'more slice')} that got worse.")
        if all(check.kind in FORCEABLE for check in failed):
            reasons.append(
                "Look at what changed in the data or the settings. If the change is intended, run once with "
                "--force (in Airflow, set force)."
            )
        return reasons

    @property
    def forced(self) -> list[str]:
        return [f"Forced past: {check.sentence}" for check in self.checks if check.status == "forced"]

    @property
    def warnings(self) -> list[str]:
        return [*self.forced, *self.notes]


class Symptom(Record):
    """A problem with the data that the baseline's predictions reveal. It is treated like a validation finding."""

    kind: Literal["changed", "drift"]
    message: str


class Mistake(Record):
    """A badly predicted test row. A table row fills the first three fields, and an image or a signal the others."""

    actual: str = ""
    predicted: str = ""
    values: dict[str, str] = {}
    caption: str = ""
    picture: str | None = None
    """The picture is a small JPEG, encoded in base64."""
    heat_map: str | None = None
    """This is the same picture, lit where the model looked."""
    sound: str | None = None
    """An MP3 file, encoded in base64."""


class FeatureImportance(Record):
    feature: str
    value: float
    """This is how much worse the deciding metric gets when the feature is shuffled."""
    standard_error: float


class Importance(Record):
    rows: int
    features: list[FeatureImportance]
    """The most important feature comes first."""

    @property
    def by_feature(self) -> dict[str, float]:
        return {each.feature: each.value for each in self.features}


class Evaluation(Document):
    """The evaluate stage's summary."""

    judged_on: str
    """This is a digest of the test rows and the gate's settings."""
    verdict: Verdict
    details: list[Detail]
    mistakes: list[Mistake]
    symptoms: list[Symptom] = []
    importance: Importance | None = None
    baseline_importance: Importance | None = None
    reference: Comparison | None = None
