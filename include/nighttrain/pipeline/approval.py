"""`run --approve`."""

import logging

from nighttrain.pipeline.record import all_records
from nighttrain.pipeline.run import Run
from nighttrain.spec import Spec

log = logging.getLogger(__name__)


def approve_run(run: Run, spec: Spec, user: str) -> None:
    """Release a pending model, unless the user was last shown another one for this data date."""
    record = run.record
    if record.outcome != "pending" or not (digest := record.steps["push"].digest):
        return
    same_day = [r for r in all_records(run.store) if r.data_date == record.data_date and r.run_id != record.run_id]
    shown = [r.steps["push"] for r in same_day if r.outcome in ("pending", "pushed")]
    if shown and shown[-1].outcome == "pending" and shown[-1].digest != digest:
        log.warning(
            "Not approved: the data, the settings or Nighttrain itself have changed, so this is not the model that "
            "was pending. Read its verdict, and approve again."
        )
        return
    run.answer(digest, granted=True, by=user)
    run.execute_all(spec, first="push")
