"""Train: from the records to a SavedModel."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.pretrained import backbone_file
from nighttrain.models.recipe import Recipe
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages import library_versions
from nighttrain.store import Draft, build_artifact, fingerprint
from nighttrain.store.artifacts import find_artifact
from nighttrain.store.checksums import File
from nighttrain.tasks.registry import TASKS
from nighttrain.tasks.signature import ModelSummary, Signature, TrainedModel
from nighttrain.training.entry import train_as_chief
from nighttrain.training.job import TrainingJob, WarmStart
from nighttrain.user_code import code_digest, training_functions
from nighttrain.worker import TENSORFLOW

REVISION = 4
CHECKPOINTS, TENSORBOARD = "checkpoints", "tensorboard"
# The user's functions are given the spec, so all else in it may bear on the model.
_NOT_FOR_TRAINING: dict[str, Any] = dict.fromkeys(["schedule", "export", "push", "report", "airflow", "cloud"], True)


@dataclass(frozen=True)
class Training:
    """A training that has been planned, to be done here or elsewhere."""

    job: TrainingJob
    trained_from: str
    started_from: str | None

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.trained_from, self.started_from])

    def stored(self) -> TrainedModel | None:
        return find_artifact(self.job.examples.store, "train", self.fingerprint, ModelSummary)

    def carry_out(self, run: Callable[[TrainingJob, Path], ModelSummary]) -> TrainedModel:
        def build(draft: Draft) -> ModelSummary:
            origin = {"trained_from": self.trained_from, "started_from": self.started_from}
            return run(self.job, draft.folder).model_copy(update=origin)

        store = self.job.examples.store
        model = build_artifact(store, "train", [self.trained_from, self.started_from], ModelSummary, build)
        store.delete(f"{CHECKPOINTS}/{model.fingerprint}")
        return model


def train(spec: Spec, examples: ExamplesArtifact, data_date: date, baseline: Release | None) -> TrainedModel:
    """Fit the preprocessing and the network on the training rows, and keep the epoch that is best on validation."""

    def in_the_worker(job: TrainingJob, folder: Path) -> ModelSummary:
        TENSORFLOW.preload("tensorflow")
        return TENSORFLOW.call(train_as_chief, job, folder)

    return plan_training(spec, examples, data_date, baseline).carry_out(in_the_worker)


def plan_training(
    spec: Spec, examples: ExamplesArtifact, data_date: date, baseline: Release | None, backbone: Path | None = None
) -> Training:
    """`backbone` is the file of pretrained weights, if it is not where the spec says."""
    summary, vertex = examples.summary, spec.train.vertex
    before = baseline.manifest.model if baseline else None
    recipe, signature = planned_model(spec, examples, before.signature if before else None)
    backbone = backbone or (backbone_file(spec, recipe.backbone) if recipe.backbone else None)
    libraries = (
        [vertex.image, vertex.replicas] if vertex else library_versions("tensorflow", "keras", "numpy", "pillow")
    )
    trained_from = fingerprint(
        [REVISION, libraries],
        [examples.digest("train/", "validation/"), summary.split_key, signature, recipe, spec.train.mixed_precision],
        [backbone and File.at(backbone), code_digest(spec.file, training_functions(spec))],
        spec.model_dump(exclude=_NOT_FOR_TRAINING | {"train": {"vertex", "tune"}})
        if training_functions(spec)
        else None,
    )
    start = WarmStart(baseline.folder, before) if spec.train.warm_start and baseline and before else None
    started_from = start.model.id if start else None
    if start and start.model.trained_from == trained_from:
        started_from = start.model.started_from  # The baseline is the result of this very work, not its start.

    name = fingerprint([trained_from, started_from])
    logs = f"{TENSORBOARD}/{data_date}-{name[:6]}" + ("/logs" if vertex and vertex.tensorboard else "")
    job = TrainingJob(spec, examples, signature, recipe, backbone, start, f"{CHECKPOINTS}/{name}/last.npz", logs)
    return Training(job, trained_from, started_from)


def planned_model(spec: Spec, examples: ExamplesArtifact, before: Signature | None) -> tuple[Recipe, Signature]:
    planner, schema = TASKS[spec.task].planner, examples.summary.columns
    recipe = planner.recipe(spec, examples.summary, before.image_shape if before else ())
    task = planner.fit(spec, examples, before.task if before else None, recipe)
    inputs = task.inputs(schema, recipe.input_shapes)
    return recipe, Signature.model_validate(
        {"inputs": inputs, "label": schema.label.name, "timezone": spec.timezone, "task": task}
    )
