"""Train, as a Vertex AI job. All that the job needs goes through the store, and so does all that it gives."""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nighttrain.errors import DataError, Diverged, FinalError, NighttrainError, SpecError, StageError
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages.train import Training, plan_training
from nighttrain.store import Document, Store
from nighttrain.store.artifacts import find_artifact
from nighttrain.store.checksums import File
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.user_code import is_installed, source_files, training_functions
from nighttrain.version import __version__
from nighttrain.vertex import jobs
from nighttrain.vertex.request import custom_job

ORDER, FILES, FAILURE = "order.json", "files", "failure.json"
CODE, BACKBONE = "code", "backbone.safetensors"


class Order(Document):
    """What the container needs to plan the very same training."""

    fingerprint: str
    nighttrain: str
    spec: dict[str, Any]
    spec_name: str
    examples: str
    data_date: date
    baseline: int | None


class Failure(Document):
    """The container's own words, which the service's message does not have."""

    message: str
    exit_status: int
    diverged: bool = False


def hand_off(
    spec: Spec,
    examples: ExamplesArtifact,
    data_date: date,
    baseline: Release | None,
    run_key: str,
    awaited: jobs.Job | None,
) -> TrainedModel | jobs.Job:
    """The model, or the job to wait for before asking again. `awaited` is the one that the last call gave."""
    store, settings, training = examples.store, spec.train.vertex, plan_training(spec, examples, data_date, baseline)
    assert settings
    order = Order(
        fingerprint=training.fingerprint,
        nighttrain=__version__,
        spec=spec.model_dump(mode="json", exclude_unset=True),
        spec_name=spec.file.name,
        examples=examples.key,
        data_date=data_date,
        baseline=baseline and baseline.version,
    )
    work = _work_begun_before_an_upgrade(store, run_key, order, training) or training.fingerprint
    jobs.abandon(store, run_key, but=work)  # The spec or the code may have changed since a first try.
    if awaited and f"/{work}/" not in awaited.key:
        awaited = None
    status = awaited and jobs.look(store, awaited)
    if model := find_artifact(store, "train", work, ModelSummary):
        return model
    if awaited and status and status.fate != "wait" and not jobs.was_withdrawn(store, awaited):
        raise _failure(store, training, awaited, status)
    if work != training.fingerprint:
        for earlier in jobs.asked_for(store, run_key):
            if f"/{work}/" in earlier.key and jobs.look(store, earlier).fate == "wait":
                return earlier
        if model := find_artifact(store, "train", work, ModelSummary):
            return model

    def request(key: str, label: str) -> dict[str, Any]:
        with store.writing(f"{key}/{FILES}") as folder:
            _pack(training, folder)
        store.replace(f"{key}/{ORDER}", order.to_bytes())
        output = store.uri(training.job.tensorboard_key.removesuffix("/logs"))
        return custom_job(settings, spec.name, str(data_date), label, [store.uri(), key], output)

    job = jobs.submit(store, run_key, training.fingerprint, settings, request, training.stored)
    return job or hand_off(spec, examples, data_date, baseline, run_key, None)


def _work_begun_before_an_upgrade(store: Store, run_key: str, order: Order, training: Training) -> str | None:
    """The fingerprint under which an earlier Nighttrain ordered this same training, if that is still of use."""
    for job in jobs.asked_for(store, run_key):
        earlier = Order.read(store, f"{job.key}/{ORDER}")
        same_inputs = (earlier.spec, earlier.examples, earlier.baseline) == (order.spec, order.examples, order.baseline)
        if earlier.fingerprint == order.fingerprint or not same_inputs:
            continue
        with TemporaryDirectory() as folder:
            _pack(training, Path(folder))
            if _checksums(Path(folder)) != _checksums(store.fetch(f"{job.key}/{FILES}")):
                continue
        is_live = jobs.look(store, job).fate == "wait"
        if is_live or find_artifact(store, "train", earlier.fingerprint, ModelSummary):
            return earlier.fingerprint
    return None


def _checksums(folder: Path) -> dict[Path, File]:
    return {path.relative_to(folder): File.at(path) for path in folder.rglob("*") if path.is_file()}


def _pack(training: Training, folder: Path) -> None:
    """The user's modules, but for installed ones, which the image must have; and the pretrained weights."""
    spec = training.job.spec
    for path, root in source_files(spec.file, training_functions(spec)).items():
        if not is_installed(root):
            (target := folder / CODE / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    if training.job.backbone:
        shutil.copyfile(training.job.backbone, folder / BACKBONE)


def _failure(store: Store, training: Training, job: jobs.Job, status: jobs.Status) -> NighttrainError:
    logs = f"Its logs are at {job.link}"
    if status.fate == "succeeded":
        return FinalError(
            f"The Vertex AI job succeeded, but there is no model in {store.uri('artifacts/train')}/"
            f"{training.fingerprint}. Check that train.vertex.image was built from Dockerfile.train. {logs}"
        )
    own = Failure.find(store, f"{job.key}/{FAILURE}")
    said = [f"The Vertex AI job ended as {status.state}.", status.message.strip(), own.message if own else "", logs]
    kinds = {kind.exit_status: kind for kind in (SpecError, DataError)}
    kind = FinalError if status.fate == "cancelled" else kinds.get(own.exit_status if own else 1, StageError)
    return (Diverged if own and own.diverged else kind)("\n".join(filter(None, said)))
