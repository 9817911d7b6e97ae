"""From specs to DAGs. This runs at every parse, so it reads nothing but the specs and imports nothing heavy."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, AssetAll, AssetOrTimeSchedule, CronTriggerTimetable, chain

from nighttrain.errors import SpecError
from nighttrain.pipeline import STAGES, WITH_TENSORFLOW, stage_order
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.yaml_file import YamlFile
from nighttrain_airflow import operators
from nighttrain_airflow.conf import params
from nighttrain_airflow.markdown import documentation


def build_dag(spec: Spec | str | Path) -> DAG:
    """The nightly DAG of one spec. Its id is the spec's name, and its task ids are the stages'.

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
        chain(*(task for stage in stage_order(spec) for task in _tasks(spec, stage)))
        if spec.train.tune:  # Or one failed trial would let the report end the run while others start jobs.
            dag.get_task("trials").set_downstream(dag.get_task("report"))
    dag.params.update(params())  # Only now, or each operator would copy them all, which triples the time of a parse.
    return dag


def load_dags(folder: str | Path) -> dict[str, DAG]:
    """A DAG for each valid spec in a folder, by id. Called in a DAG file, it is all that the file needs.

    It does not raise for a broken spec, since Airflow would then drop the others too. `check_specs` reports those.
    """
    return {spec.name: build_dag(spec) for spec in _specs(Path(folder))[0]}


def check_specs(folder: str | Path) -> None:
    """Raise if a spec is broken. Call it in a DAG file of its own, and Airflow shows the message as an import error."""
    if errors := _specs(Path(folder))[1]:
        raise SpecError("\n".join(errors))


def _schedule(spec: Spec) -> Any:
    clock = CronTriggerTimetable(spec.cron, timezone=spec.timezone) if spec.cron else None
    if not spec.airflow.assets:
        return clock
    # By reference, so that the asset's own DAG decides its name and its other fields.
    assets = AssetAll(*(Asset.ref(uri=name) if "://" in name else Asset.ref(name=name) for name in spec.airflow.assets))
    return AssetOrTimeSchedule(timetable=clock, assets=assets) if clock else assets


def _tasks(spec: Spec, stage: str) -> Iterator[Any]:
    """The stage's task, after any that the spec puts before it."""
    settings = spec.airflow
    hours = settings.timeout_hours + ((spec.data.wait_hours or 0) if stage == "ingest" else 0)
    options: dict[str, Any] = {"execution_timeout": timedelta(hours=hours)}
    heavy = options | settings.tensorflow.model_dump(exclude_none=True)
    mapped = {"spec": str(spec.file), **spec.cloud.model_dump(mode="json")}
    if stage == "ingest" and (shares := settings.ingest_tasks) > 1:
        partial = operators.IngestShareOperator.partial(task_id="partitions", shares=shares, **mapped, **options)
        yield partial.expand(share=list(range(shares)))
    if stage == "tune" and (tune := spec.train.tune):
        mapped |= {"max_active_tis_per_dagrun": tune.parallel} | ({} if spec.train.vertex else heavy)
        yield operators.TrialOperator.partial(task_id="trials", **mapped).expand(trial=list(range(tune.count)))
    if stage == "push" and spec.push.approval:
        yield operators.ApproveOperator(spec=spec)

    if stage == "train" and spec.train.vertex:
        yield operators.VertexTrainOperator(spec=spec)  # The job has a time limit of its own.
    elif stage in (*STAGES, "tune"):
        kind = getattr(operators, f"{stage.capitalize()}Operator")
        yield kind(spec=spec, **(heavy if stage in WITH_TENSORFLOW else options))
    else:
        yield operators.StepOperator(spec=spec, name=stage, **heavy)


def _specs(folder: Path) -> tuple[list[Spec], list[str]]:
    if not folder.is_dir():
        return [], [f"{folder}: expected a folder of specs, and there is none."]
    specs: dict[str, Spec] = {}
    errors = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
            continue
        try:
            spec = load_spec(path)
        except SpecError as error:
            if not _is_schema(path):
                errors.append(str(error))
            continue
        if (first := specs.setdefault(spec.name, spec)) is not spec:
            errors.append(f"{path}: the name {spec.name} is taken by {first.file.name}. Give each pipeline its own.")
    return list(specs.values()), errors


def _is_schema(path: Path) -> bool:
    """A reviewed schema may stand beside the specs."""
    try:
        content = YamlFile.read(path, "spec").content
    except SpecError:
        return False
    return isinstance(content, dict) and set(content) - {"label"} == {"columns"}
