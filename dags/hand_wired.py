"""The stages wired by hand, for a DAG that has tasks of its own among them."""

from pathlib import Path

from airflow.sdk import DAG, chain, task

from nighttrain_airflow import (
    EvaluateOperator,
    ExportOperator,
    IngestOperator,
    PushOperator,
    ReportOperator,
    TrainOperator,
    ValidateOperator,
)

SPEC = Path(__file__).parents[1] / "include" / "pipelines" / "breast_cancer.yaml"


@task
def announce(pushed: dict) -> None:
    """Runs only on the nights that make a release."""
    print(f"There is a new release in {pushed['path']}")


with DAG("hand_wired", schedule=None, catchup=False, tags={"nighttrain"}):
    push = PushOperator(spec=SPEC)
    chain(
        IngestOperator(spec=SPEC),
        ValidateOperator(spec=SPEC),
        TrainOperator(spec=SPEC, retries=2),
        EvaluateOperator(spec=SPEC),
        ExportOperator(spec=SPEC),
        push,
        ReportOperator(spec=SPEC),
    )
    announce(push.output)  # type: ignore[arg-type]
