"""What a Kubeflow component does: one stage of a run whose record is in the store, as under Airflow."""

import logging
import signal
import sys
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nighttrain.errors import SpecError
from nighttrain.pipeline import store_of
from nighttrain.pipeline.preflight import check_setup
from nighttrain.pipeline.run import Run
from nighttrain.remote.bundle import Bundle
from nighttrain.spec import Spec
from nighttrain.spec.dates import data_date
from nighttrain.stages.report import REPORT
from nighttrain.store import Store
from nighttrain.worker import stop_workers

log = logging.getLogger(__name__)


def run_component(
    stage: str,
    bundle: str,
    store: str,
    output: Any,
    *,
    after: Any = None,
    day: str = "",
    force: bool = False,
    metrics: Any = None,
) -> Run:
    """`after` is the artifact of the component before, which knows the run. An artifact only points into the store."""
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    logging.getLogger("nighttrain").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory() as folder:
        spec = Bundle.unpack(bundle, Path(folder))
        run = _run_of(spec, store_of(spec, store), after, day, force)
        try:
            if stage != "report" and not _said_no_before(run, stage):
                run.complete(spec, stage)
        except BaseException:
            run.release_machines()  # The components after this one will not run, so it ends the run itself.
            log.info("The report is %s", run.report().report)
            raise
        finally:
            stop_workers()

    Path(output.path).parent.mkdir(parents=True, exist_ok=True)
    if stage == "report":
        result = run.report()
        log.info("%s", "\n".join([f"{result.headline}.", *result.reasons]))
        Path(output.path).write_bytes(run.store.read(f"{run.record.key}/{REPORT}") or b"")
        return run
    step = run.record.steps.get(stage)
    output.metadata["run_id"] = run.record.run_id
    if step:
        output.metadata |= {"path": run.store.uri(step.key) if step.key else "", "cached": step.cached}
        for role, scores in step.scores if metrics else ():
            for name, value in (scores or {}).items():
                if value is not None:
                    metrics.log_metric(name if role == "candidate" else f"{role}_{name}", value)
    Path(output.path).write_text(step.model_dump_json(indent=1, exclude_defaults=True) if step else "{}")
    return run


def _said_no_before(run: Run, stage: str) -> bool:
    """This stage's own failure does not count, so that a retry does it again."""
    earlier = takewhile(lambda name: name != stage, run.record.steps)
    return any(run.record.steps[name].outcome not in (None, "pushed") for name in earlier)


def _run_of(spec: Spec, store: Store, after: Any, day: str, force: bool) -> Run:
    if after is None:
        check_setup(spec, store)
        return Run.start(spec.name, store, data_date(spec, day), forced_by="Kubeflow" if force else None)
    if run := Run.find(store, after.metadata["run_id"]):
        return run
    raise SpecError(f"{store.uri()} has no record of this run. All components must share one store: use a bucket.")
