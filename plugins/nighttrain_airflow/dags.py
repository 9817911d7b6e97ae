"""Building DAGs from specs. This runs at every parse, so it reads only the specs and imports nothing heavy."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetAll, TriggerRule, chain

from nighttrain.errors import SpecError
from nighttrain.pipeline.spec_folder import load_specs
from nighttrain.spec import Spec, load_spec
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.registry import OUTCOME_TASK, stages_of
from nighttrain_airflow import operators
from nighttrain_airflow.conf import params
from nighttrain_airflow.markdown import documentation
from nighttrain_airflow.operators.stages import OPERATORS
from nighttrain_airflow.timetables import NightlyOrAssetsTimetable, NightlyTimetable


def build_dag(spec: Spec | str | Path) -> DAG:
    """Return the nightly DAG of one spec. Its id is the spec's name, and its task ids are the names of the stages.

    Example::

        dag = build_dag("/opt/airflow/include/pipelines/churn.yaml")
    """
    spec = spec if isinstance(spec, Spec) else load_spec(spec)
    with DAG(
        spec.name,
        description=f"Retrains a {spec.task} model on {spec.data.source}.",
        doc_md=documentation(spec),
        schedule=_schedule(spec),
        catchup=False,
        default_args={
            "retries": spec.airflow.retries,
            "retry_delay": timedelta(seconds=10),
            "retry_exponential_backoff": 4.0,
            "max_retry_delay": timedelta(minutes=30),
        },
        tags={"nighttrain", spec.task},
    ) as dag:
        _add_tasks(spec)
    # The params are added last. Otherwise each operator would copy them all, which triples the time of a parse.
    dag.params.update(params())
    return dag


def load_dags(folder: str | Path) -> dict[str, DAG]:
    """Return a DAG for each valid spec in a folder, by its id. A DAG file needs nothing but this call.

    It does not raise for a broken spec, since Airflow would then drop the others too. `check_specs` reports those.
    """
    specs, _ = load_specs(Path(folder))
    return {spec.name: build_dag(spec) for spec in specs}


def check_specs(folder: str | Path) -> None:
    """Raise if a spec is broken. Call it in a DAG file of its own, and Airflow shows the message as an import error."""
    _, errors = load_specs(Path(folder))
    if errors:
        raise SpecError("\n".join(errors))


def _schedule(spec: Spec) -> Any:
    timetable = NightlyTimetable(spec.cron, timezone=spec.timezone) if spec.cron else None
    if not spec.airflow.assets:
        return timetable
    # The assets are only referred to, so that the DAG that produces each one decides its name and other fields.
    assets = AssetAll(*(Asset.ref(uri=name) if "://" in name else Asset.ref(name=name) for name in spec.airflow.assets))
    if timetable is None:
        return assets
    return NightlyOrAssetsTimetable(timetable=timetable, assets=assets)  # type: ignore[arg-type]


def _add_tasks(spec: Spec) -> None:
    last: list[Any] = []
    before_report = []
    for stage in stages_of(spec):
        tasks = [*_preceding_tasks(spec, stage), _stage_task(spec, stage)]
        chain(*last, *tasks)
        if stage.beside:
            before_report.append(tasks[-1])
        else:
            last = [tasks[-1]]
        if stage.last:
            # Airflow takes a run's state from its last tasks, and this stage succeeds even after another has failed.
            chain(*last, EmptyOperator(task_id=OUTCOME_TASK, trigger_rule=TriggerRule.NONE_FAILED))
        if stage.name == "tune":
            # Otherwise one failed trial would let the report end the run while other trials are starting jobs.
            before_report.append(tasks[0])
    operators.ReportOperator(spec=spec, **_task_options(spec)).set_upstream([*last, *before_report])


def _stage_task(spec: Spec, stage: Stage) -> Any:
    waits_hours = spec.data.wait_hours if stage.name == "ingest" else None
    options = _task_options(spec, stage.needs_tensorflow, waits_hours)
    if stage.name == "train" and spec.train.vertex:
        return operators.VertexTrainOperator(spec=spec)  # The job has a time limit of its own.
    if any(step.name == stage.name for step in spec.push.steps):
        return operators.StepOperator(spec=spec, name=stage.name, **options)
    return OPERATORS[stage.name](spec=spec, **options)


def _preceding_tasks(spec: Spec, stage: Stage) -> list[Any]:
    """Return the tasks that do part of a stage's work in parallel, or that ask for its approval."""
    mapped = {"spec": str(spec.file), **spec.cloud.model_dump(mode="json")}
    shares, tune = spec.airflow.ingest_tasks, spec.train.tune
    if stage.name == "ingest" and shares > 1:
        mapped |= _task_options(spec, waits_hours=spec.data.wait_hours)
        partitions = operators.IngestShareOperator.partial(task_id="partitions", shares=shares, **mapped)
        return [partitions.expand(share=list(range(shares)))]
    if stage.name == "tune" and tune:
        mapped |= {} if spec.train.vertex else _task_options(spec, needs_tensorflow=True)
        trials = operators.TrialOperator.partial(task_id="trials", max_active_tis_per_dagrun=tune.parallel, **mapped)
        return [trials.expand(trial=list(range(tune.count)))]
    if stage.name == "push" and spec.push.approval:
        return [operators.ApproveOperator(spec=spec)]
    return []


def _task_options(spec: Spec, needs_tensorflow: bool = False, waits_hours: float | None = None) -> dict[str, Any]:
    options = {"execution_timeout": timedelta(hours=spec.airflow.timeout_hours + (waits_hours or 0))}
    if needs_tensorflow:
        options |= spec.airflow.tensorflow.model_dump(exclude_none=True)
    return options
