"""Planning a training: the network, its signature, and the fingerprint under which the model is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from nighttrain.features.image import with_pixel_range
from nighttrain.features.image.ranges import fitted_range
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import PixelRange, fold
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.backbones.pretrained import backbone_file
from nighttrain.models.recipe import Recipe
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages.base.libraries import library_versions
from nighttrain.store import Draft, build_artifact, fingerprint
from nighttrain.store.artifacts import find_artifact
from nighttrain.store.checksums import File
from nighttrain.store.folders import CHECKPOINTS, TENSORBOARD
from nighttrain.tasks.registry import parts_for
from nighttrain.tasks.signature import ModelSummary, Signature, TrainedModel
from nighttrain.training.job import TrainingJob, WarmStart
from nighttrain.user_code import code_digest, training_functions

REVISION = 7
# The user's functions are given the spec, so any other section of it may affect the model.
_NOT_FOR_TRAINING: dict[str, Any] = dict.fromkeys(
    ["schedule", "export", "push", "monitor", "score", "report", "airflow", "cloud"], True
)


@dataclass(frozen=True)
class Training:
    """A planned training. It can be carried out on this machine or in a Vertex AI job."""

    job: TrainingJob
    trained_from: str
    """The fingerprint of the data, the settings and the code."""
    started_from: str | None
    """The id of the model that a warm start begins with."""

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


def plan_training(
    spec: Spec, examples: ExamplesArtifact, data_date: date, baseline: Release | None, backbone: Path | None = None
) -> Training:
    """Plan the training. Pass `backbone` if the file of pretrained weights is not where the spec says."""
    summary, vertex = examples.summary, spec.train.vertex
    before = baseline.manifest.model if baseline else None
    recipe, signature = planned_model(spec, examples, before.signature if before else None)
    backbone = backbone or (backbone_file(spec, recipe.backbone) if recipe.backbone else None)
    libraries = (
        [vertex.image, vertex.replicas]
        if vertex
        else library_versions("tensorflow", "keras", "numpy", "pillow", "soxr")
    )
    functions = training_functions(spec)
    settings = spec.model_dump(exclude=_NOT_FOR_TRAINING | {"train": {"vertex", "tune"}}) if functions else None
    trained_from = fingerprint(
        [REVISION, libraries],
        [examples.digest("train/", "validation/"), summary.split_key, summary.columns.weight],
        [signature, recipe, spec.train.mixed_precision],
        [backbone and File.at(backbone), code_digest(spec.file, functions)],
        [settings, spec.export.is_portable, spec.train.calibrate],
    )
    start = WarmStart(baseline.folder, before) if spec.train.warm_start and baseline and before else None
    started_from = start.model.id if start else None
    if start and start.model.trained_from == trained_from:
        started_from = start.model.started_from  # The baseline came from this same training, so it is reused.

    name = fingerprint([trained_from, started_from])
    logs = f"{TENSORBOARD}/{data_date}-{name[:6]}" + ("/logs" if vertex and vertex.tensorboard else "")
    job = TrainingJob(spec, examples, signature, recipe, backbone, start, f"{CHECKPOINTS}/{name}/last.npz", logs)
    return Training(job, trained_from, started_from)


def planned_model(spec: Spec, examples: ExamplesArtifact, before: Signature | None) -> tuple[Recipe, Signature]:
    schema = examples.summary.columns
    planner = parts_for(spec.task, schema).planner
    recipe = planner.recipe(spec, examples.summary, before.image_shape if before else ())
    recipe = recipe.model_copy(update={"pixel_range": planned_pixel_range(spec, examples, before)})
    task = planner.fit(spec, examples, before.task if before else None, recipe)
    # The inputs are named together, so that a column that is dropped changes no other input's name.
    dropped = [column for column in schema.carried if before and column.name in {i.column for i in before.all_inputs}]
    columns = sorted([*schema.features, *dropped], key=lambda column: fold(column.name))
    inputs = task.inputs(schema.model_copy(update={"features": tuple(columns)}), recipe.input_shapes)
    earlier = {(item.column, item.type): item for item in before.all_inputs} if before else {}
    inputs = tuple(
        input_type_of(item).planned(item, earlier.get((item.column, item.type)), examples.summary.train, spec.data)
        for item in inputs
    )
    ignored = [item for item in inputs if item.column in {column.name for column in dropped}]
    return recipe, Signature.model_validate(
        {
            "inputs": with_pixel_range((item for item in inputs if item not in ignored), recipe.pixel_range),
            "ignored": ignored,
            "label": schema.label.name,
            "timezone": spec.timezone,
            "task": task,
        }
    )


def planned_pixel_range(spec: Spec, examples: ExamplesArtifact, before: Signature | None) -> PixelRange | None:
    """Return the spec's range, or else the baseline's, since an app has it built in, or else the training images'."""
    if spec.data.pixel_range:
        return spec.data.pixel_range
    return before.pixel_range if before and before.image_shape else fitted_range(examples.summary.train)
