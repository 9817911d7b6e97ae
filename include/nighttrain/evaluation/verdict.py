"""What the gate decided, check by check."""

from typing import Literal

from nighttrain.errors import counted
from nighttrain.evaluation.comparison import TRIVIAL_MODEL, Comparison, Metrics
from nighttrain.store import Document, Record
from nighttrain.tasks.base.details import Detail

CheckKind = Literal["sanity", "baseline", "slice", "anchor", "limit", "trivial"]
"""A verdict lists its checks in this order."""
Status = Literal["passed", "failed", "forced", "not judged"]

FORCEABLE = ("baseline", "anchor", "slice")

_SLICES_NAMED = 3


class Check(Record):
    kind: CheckKind
    status: Status
    sentence: str
    comparison: Comparison | None = None


class Verdict(Record):
    metric: str
    checks: list[Check]
    metrics: Metrics
    baseline_metrics: Metrics
    """The trivial model's, where there is no baseline to score."""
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
        """The checks that failed; if none did, those that were forced and those of the whole test set."""
        if self.passed:
            whole = [check.sentence for check in self.checks if check.status == "passed" and check.kind != "slice"]
            return [*self.forced, *whole]
        failed = [check for check in self.checks if check.status == "failed"]
        slices = sorted(
            (c for c in failed if c.kind == "slice"), key=lambda c: (c.comparison and c.comparison.gain) or 0
        )
        reasons = [check.sentence for check in failed if check not in slices[_SLICES_NAMED:]]
        if slices[_SLICES_NAMED:]:
            reasons.append(f"The report has {counted(len(slices) - _SLICES_NAMED, 'more slice')} that lost.")
        if all(check.kind in FORCEABLE for check in failed):
            reasons.append(
                "Look at what changed in the data or the settings. If the change is meant, run once with force."
            )
        return reasons

    @property
    def forced(self) -> list[str]:
        return [f"Forced past: {check.sentence}" for check in self.checks if check.status == "forced"]

    @property
    def warnings(self) -> list[str]:
        return [*self.forced, *self.notes]


class Symptom(Record):
    """Something that the baseline's answers reveal about the data. It counts as a finding of validation does."""

    kind: Literal["changed", "drift"]
    message: str


class Mistake(Record):
    """A table's row has the first three, and an image the other two."""

    actual: str = ""
    predicted: str = ""
    values: dict[str, str] = {}
    caption: str = ""
    picture: str | None = None
    """A small JPEG, in base64."""


class Evaluation(Document):
    """The evaluate stage's summary."""

    judged_on: str
    """A digest of the test rows and the gate's settings."""
    verdict: Verdict
    details: list[Detail]
    mistakes: list[Mistake]
    symptoms: list[Symptom] = []
