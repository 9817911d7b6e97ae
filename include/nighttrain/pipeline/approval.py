"""Approving a pending model from the command or from Python."""

import logging

from nighttrain.pipeline.outcome import outcome_of
from nighttrain.pipeline.record import RunRecord, all_records
from nighttrain.pipeline.run import Run
from nighttrain.spec import Spec
from nighttrain.stages.push import PushResult

log = logging.getLogger(__name__)


def approve_run(run: Run, spec: Spec, user: str) -> None:
    """Release a pending model, unless the user was last shown another one for this data date."""
    record, digest = run.record, pending_digest(run.record)
    if digest is None:
        return
    shown = [
        other
        for other in all_records(run.store)
        if other.data_date == record.data_date
        and other.run_id != record.run_id
        and outcome_of(other) in ("pending", "pushed")
    ]
    if shown and pending_digest(shown[-1]) not in (None, digest):
        log.warning(
            "Not approved: the data, the settings or Nighttrain itself have changed, so this is not the model that "
            "was pending. Read its verdict, and approve again."
        )
        return
    run.answer(digest, granted=True, by=user)
    run.execute_all(spec, first="push")


def pending_digest(record: RunRecord) -> str | None:
    """Return the digest of the files that await approval, or None if the run awaits none."""
    push = record.results.get("push")
    return push.digest if isinstance(push, PushResult) and push.outcome == "pending" else None
