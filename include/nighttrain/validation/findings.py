"""What validation found, and which findings stop a run."""

from collections.abc import Sequence
from typing import Literal

from nighttrain.spec.model import Validate
from nighttrain.store import Document, Record


class Finding(Record):
    kind: Literal["broken", "changed", "drift", "late", "advice"]
    """`broken` is against the reviewed schema; `changed` against the baseline's."""
    message: str


class Drift(Record):
    column: str
    of: str
    """The day, or "new data"."""
    before: str
    now: str
    distance: float
    """From 0, the same, to 1, nothing in common."""
    flagged: bool


class Findings(Document):
    """The validate stage's summary."""

    findings: list[Finding]
    drift: list[Drift]


def stops_and_warnings(findings: Sequence[Finding], settings: Validate, force: bool) -> tuple[list[str], list[str]]:
    stopping = {
        "broken": True,
        "changed": True,
        "drift": settings.on_drift == "stop",
        "late": settings.on_late == "stop",
    }
    stops, warnings = [], []
    for finding in findings:
        forceable = finding.kind in ("changed", "drift")
        if not stopping.get(finding.kind):
            warnings.append(finding.message)
        elif forceable and force:
            warnings.append(f"Forced past: {finding.message}")
        else:
            stops.append(finding.message + (" If the change is meant, run once with force." if forceable else ""))
    return stops, warnings
