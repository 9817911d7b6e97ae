"""Train: from the records to a SavedModel."""

from datetime import date

from nighttrain.data.examples import Examples
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages import library_versions
from nighttrain.store import Draft, build_artifact, fingerprint
from nighttrain.store.artifacts import File
from nighttrain.tasks import TASKS
from nighttrain.tasks.signature import Model, ModelSummary, Signature, inputs_for
from nighttrain.training.job import Job, WarmStart
from nighttrain.training.recipe import backbone_file, choose_recipe
from nighttrain.training.user_code import named_functions, source_digest
from nighttrain.worker import TENSORFLOW

REVISION = 1
CHECKPOINTS, TENSORBOARD = "checkpoints", "tensorboard"


def train(spec: Spec, examples: Examples, data_date: date, baseline: Release | None) -> Model:
    """Fit the preprocessing and the network on the training rows, and keep the epoch that is best on validation."""
    store, summary = examples.store, examples.summary
    before = baseline.manifest.model if baseline else None
    recipe = choose_recipe(spec, summary, before.signature if before else None)
    signature = Signature(
        inputs=inputs_for(summary.columns.features, recipe.image_shape),
        label=summary.columns.label.name,
        timezone=spec.timezone,
        task=TASKS[spec.task].fit(spec, summary, before.signature.task if before else None),
    )
    backbone = backbone_file(spec, recipe.backbone) if recipe.backbone else None
    trained_from = fingerprint(
        [REVISION, library_versions("tensorflow", "keras", "numpy", "pillow")],
        [examples.digest("train/", "validation/"), summary.split_key, signature, recipe, spec.train.mixed_precision],
        [backbone and File.at(backbone), named_functions(spec), source_digest(spec)],
        spec.model_dump(exclude={"schedule", "export", "push"}) if named_functions(spec) else None,  # They can read it.
    )
    start = WarmStart(baseline.folder, before) if spec.train.warm_start and baseline and before else None
    started_from = start and start.model.id
    if start and start.model.trained_from == trained_from:
        started_from = start.model.started_from  # The baseline is the result of this very work, not its start.

    def build(draft: Draft) -> ModelSummary:
        checkpoint, logs = (
            f"{CHECKPOINTS}/{draft.fingerprint}/last.npz",
            f"{TENSORBOARD}/{data_date}-{draft.fingerprint[:6]}",
        )
        model = TENSORFLOW.call(
            Job(spec, examples, signature, recipe, backbone, start, draft.folder, checkpoint, logs).run
        )
        return model.model_copy(update={"trained_from": trained_from, "started_from": started_from})

    model = build_artifact(store, "train", [trained_from, started_from], ModelSummary, build)
    store.delete(f"{CHECKPOINTS}/{model.fingerprint}")
    return model
