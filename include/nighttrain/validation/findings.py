"""What validation found, and which findings stop a run."""

from collections.abc import Sequence
from typing import Literal

from nighttrain.spec.sections.checks import Validate
from nighttrain.store import Document, Record


class Finding(Record):
    kind: Literal["broken", "changed", "drift", "late", "advice"]
    """`broken` violates the reviewed schema or cannot be learnt, and `changed` differs from the baseline's."""
    message: str


class Drift(Record):
    column: str
    of: str
    """This names the period: one day's data, or "new data"."""
    before: str
    now: str
    distance: float
    """The distance runs from 0 (identical distributions) to 1 (nothing in common)."""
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
            advice = " If the change is intended, run once with --force (in Airflow, set force)." if forceable else ""
            stops.append(finding.message + advice)
    return stops, warnings
