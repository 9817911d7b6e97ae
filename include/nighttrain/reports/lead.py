"""What the top of a run's report shows: the check that decided, and the release that is current afterwards."""

from dataclasses import dataclass

from nighttrain.evaluation.verdict import Check, Verdict
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.reports.result import Result


@dataclass(frozen=True)
class Lead:
    check: Check | None
    reasons_come_first: bool
    """This is true if the check's numbers do not explain the outcome, as when a reviewer refused a good model."""
    release: Release | None
    """This is the run's own release or, if it has none, the current one."""


def lead_of(result: Result, verdict: Verdict | None, history: History | None) -> Lead:
    check = deciding_check(verdict) if verdict else None
    if result.outcome == "rejected":
        is_explained = bool(check and check.status == "failed")
    else:
        is_explained = check is not None and result.outcome in ("pushed", "pending", "passed")
    releases = history.releases if history else ()
    own = next((each for each in releases if result.release and each.version == result.release.version), None)
    return Lead(check, not is_explained, own or (history.current if history else None))


def deciding_check(verdict: Verdict) -> Check | None:
    """Return the comparison that failed or was forced. Otherwise return that with the baseline or the trivial model."""

    def rank(check: Check) -> tuple[int, int, float]:
        gain = check.comparison.gain if check.comparison else None
        status = ["failed", "forced", "passed", "not judged"].index(check.status)
        return status, ["baseline", "anchor", "trivial", "slice"].index(check.kind), gain or 0

    measured = [check for check in verdict.checks if check.comparison and check.comparison.gain is not None]
    return min(measured, key=rank, default=None)
