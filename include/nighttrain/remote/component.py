"""The body of a Kubeflow component. It runs one stage of a run whose record is in the store, as under Airflow."""

import logging
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nighttrain.errors import SpecError
from nighttrain.pipeline import store_of
from nighttrain.pipeline.preflight import check_setup
from nighttrain.pipeline.run import Run
from nighttrain.remote.bundle import Bundle
from nighttrain.reports.result import Result
from nighttrain.spec import Spec
from nighttrain.spec.dates import data_date
from nighttrain.stages.registry import REPORT_STAGE
from nighttrain.store import Store
from nighttrain.store.run_keys import REPORT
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
    """Run one stage. `after` is the output of the component before, which names the run and points into the store."""
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    logging.getLogger("nighttrain").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Path(output.path).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        spec = Bundle.unpack(bundle, Path(folder))
        run = _run_of(spec, store_of(spec, store), after, day, force)
        if stage == REPORT_STAGE:
            _report(run, spec, output)
        else:
            _run_stage(run, spec, stage)
            _describe_stage(run, stage, output, metrics)
    return run


def _run_stage(run: Run, spec: Spec, stage: str) -> None:
    if run.unpassed_predecessor(spec, stage):
        return  # Kubeflow starts every component, also after a rejection.
    try:
        run.complete(spec, stage)
    except BaseException as error:
        if stage in run.record.side_stages and isinstance(error, Exception):
            log.exception("The %s stage failed. The others go on, and the run's outcome will be failed.", stage)
            return
        run.cancel_jobs()  # Kubeflow will not start the components after this one, so it ends the run itself.
        log.info("The report is %s", run.report().report)
        raise
    finally:
        stop_workers()


def _describe_stage(run: Run, stage: str, output: Any, metrics: Any) -> None:
    output.metadata["run_id"] = run.record.run_id
    record = run.record.stages.get(stage)
    Path(output.path).write_text(record.model_dump_json(indent=1, exclude_defaults=True) if record else "{}")
    if record is None:
        return
    result = record.result
    output.metadata |= {"path": run.store.uri(result.key) if result.key else "", "cached": result.cached}
    if metrics is None:
        return
    own_scores = result.add_to(Result(outcome="partial", reasons=[])).metrics
    for role, scores in own_scores:
        for name, value in (scores or {}).items():
            if value is not None:
                metrics.log_metric(name if role == "candidate" else f"{role}_{name}", value)


def _report(run: Run, spec: Spec, output: Any) -> None:
    result = run.report()
    run.prune(spec)
    log.info("%s", "\n".join([f"{result.headline}.", *result.reasons]))
    Path(output.path).write_bytes(run.store.read(f"{run.record.key}/{REPORT}") or b"")


def _run_of(spec: Spec, store: Store, after: Any, day: str, force: bool) -> Run:
    if after is None:
        check_setup(spec, store)
        return Run.start(
            spec.name, store, data_date(spec, day), kind="Kubeflow", forced_by="Kubeflow" if force else None
        )
    if run := Run.find(store, after.metadata["run_id"]):
        return run
    raise SpecError(f"{store.uri()} has no record of this run. All components must share one store: use a bucket.")
