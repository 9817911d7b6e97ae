"""The one list of stages. The command, Airflow, Kubeflow, the lineage and `prune` all follow it."""

from nighttrain import user_code
from nighttrain.errors import SpecError, listing, quote
from nighttrain.spec import Spec
from nighttrain.stages.base.stage import Stage
from nighttrain.store.folders import CHECKPOINTS, FRAMES, JOBS, RELEASES, SERVED, TENSORBOARD

_TRAINING_FOLDERS = ("artifacts/train", CHECKPOINTS, TENSORBOARD, JOBS)

STAGES = (
    Stage(
        "ingest",
        sections=("data", "timezone"),
        user_functions=user_code.data_functions,
        folders=(
            "artifacts/calendar",
            "artifacts/survey",
            "artifacts/partition",
            "artifacts/shard",
            "artifacts/ingest",
            FRAMES,
        ),
    ),
    Stage("monitor", when=lambda spec: spec.data.dated and not _has_step(spec, "monitor"), beside=True),
    Stage("rollout", when=lambda spec: spec.push.publish, beside=True),
    Stage("validate", sections=("validate",), folders=("artifacts/advice", "artifacts/validate")),
    Stage("tune", when=lambda spec: spec.train.tune, folders=_TRAINING_FOLDERS),
    Stage(
        "train",
        sections=("task", "forecast", "model", "train"),
        user_functions=user_code.training_functions,
        folders=_TRAINING_FOLDERS,
        needs_tensorflow=True,
        preload="nighttrain.training.fit",
        output="model",
    ),
    Stage(
        "evaluate",
        sections=("evaluate",),
        folders=("artifacts/evaluate",),
        needs_tensorflow=True,
        preload="nighttrain.evaluation.saved_model",
        builds_ahead=lambda spec: True,
        has_scores=True,
    ),
    Stage(
        "export",
        sections=("export",),
        folders=("artifacts/export",),
        needs_tensorflow=True,
        preload="nighttrain.evaluation.saved_model",
        builds_ahead=lambda spec: not spec.export.max_latency_ms,
        output="model",
        has_scores=True,
    ),
    Stage(
        "push",
        user_functions=lambda spec: user_code.step_functions(spec.push.actions),
        folders=(RELEASES, SERVED, "artifacts/step"),
        output="model",
    ),
    Stage("score", when=lambda spec: spec.score, beside=True, last=True),
)
REPORT_STAGE = "report"
"""The report follows all other stages, however they end. It is not in the list because it takes no part in the run's
outcome: `Run.report` makes it from the run's record."""

OUTCOME_TASK = "outcome"
_OTHER_AIRFLOW_TASKS = ("partitions", "trials", "approve")


def stages_of(spec: Spec) -> list[Stage]:
    """Return the stages of a pipeline in order, with the user's checks before the push and their actions after it."""
    stages = [stage for stage in STAGES if stage.when is None or stage.when(spec)]
    # A step may have the name of a side stage that the pipeline lacks, since specs from before that stage could.
    taken = [stage.name for stage in STAGES if stage in stages or not stage.beside]
    taken += [REPORT_STAGE, *_OTHER_AIRFLOW_TASKS, *([OUTCOME_TASK] if spec.score else [])]
    for step in spec.push.steps:
        if step.name in taken:
            raise SpecError(
                f"{spec.file.name}: one of your steps is named {quote(step.name)}, which is the name of a stage. "
                f"Give it a `name` other than {listing(taken, 50)}."
            )
    push = stages.index(find_stage("push"))
    checks = [own_step(step.name) for step in spec.push.checks]
    actions = [own_step(step.name) for step in spec.push.actions]
    return [*stages[:push], *checks, stages[push], *actions, *stages[push + 1 :]]


def find_stage(name: str) -> Stage:
    """Return the stage of that name. A name that is not in the list is that of a user's own step."""
    return next((stage for stage in STAGES if stage.name == name), None) or own_step(name)


def own_step(name: str) -> Stage:
    return Stage(
        name,
        module="own_step",
        user_functions=lambda spec: user_code.step_functions(step for step in spec.push.steps if step.name == name),
        needs_tensorflow=True,
    )


def _has_step(spec: Spec, name: str) -> bool:
    return any(step.name == name for step in spec.push.steps)


def standard_stage_names() -> list[str]:
    """Return the names of the stages that every pipeline has, including the report."""
    return [*(stage.name for stage in STAGES if stage.when is None), REPORT_STAGE]
