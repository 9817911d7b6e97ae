"""Training as a Vertex AI job. The job reads all that it needs from the store, and writes its model there."""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nighttrain.errors import DataError, Diverged, FinalError, NighttrainError, SpecError, StageError
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import WaitForJob
from nighttrain.stages.train.planning import Training
from nighttrain.store import Document, Store
from nighttrain.store.artifacts import find_artifact
from nighttrain.store.checksums import File
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.user_code import is_installed, source_files, training_functions
from nighttrain.version import __version__
from nighttrain.vertex import jobs
from nighttrain.vertex.request import custom_job

REQUEST, FILES, FAILURE = "order.json", "files", "failure.json"
CODE, BACKBONE = "code", "backbone"


class JobRequest(Document):
    """What the container needs in order to plan the same training."""

    fingerprint: str
    nighttrain: str
    spec: dict[str, Any]
    spec_name: str
    examples: str
    data_date: date
    baseline: int | None


class JobFailure(Document):
    """The container's own error message. The service reports only that the job failed."""

    message: str
    exit_status: int
    diverged: bool = False


def train_on_vertex(context: StageContext, training: Training, owner: str) -> TrainedModel:
    """Return the model if it is stored. Otherwise start its job, unless that is running, and raise `WaitForJob`."""
    store, spec = context.store, training.job.spec
    request = JobRequest(
        fingerprint=training.fingerprint,
        nighttrain=__version__,
        spec=spec.model_dump(mode="json", exclude_unset=True),
        spec_name=spec.file.name,
        examples=context.examples.key,
        data_date=context.data_date,
        baseline=context.baseline.version if context.baseline else None,
    )
    inherited = _job_from_before_an_upgrade(store, owner, request, training)
    work = inherited.work if inherited else training.fingerprint
    jobs.cancel_all(store, owner, keep=work)  # The spec or the code may have changed since an earlier try.

    # The status is read before the store, so that a job that ends in between is not taken to have left no model.
    awaited = context.awaited if context.awaited and context.awaited.work == work else None
    status = jobs.get_status(store, awaited) if awaited else None
    if model := find_artifact(store, "train", work, ModelSummary):
        return model
    if awaited and status and status.outcome != "wait" and not jobs.was_withdrawn(store, awaited):
        raise _failure(store, training, awaited, status)

    job = inherited or _submit(store, owner, request, training)
    if job:
        raise WaitForJob(job)
    return train_on_vertex(context, training, owner)  # Another run's job has stored the model meanwhile.


def _submit(store: Store, owner: str, request: JobRequest, training: Training) -> jobs.Job | None:
    spec, settings = training.job.spec, training.job.spec.train.vertex
    assert settings

    def prepare(key: str, label: str) -> dict[str, Any]:
        with store.writing(f"{key}/{FILES}") as folder:
            _pack(training, folder)
        store.replace(f"{key}/{REQUEST}", request.to_bytes())
        output = store.uri(training.job.tensorboard_key.removesuffix("/logs"))
        return custom_job(settings, spec.name, str(request.data_date), label, [store.uri(), key], output)

    return jobs.submit(store, owner, training.fingerprint, settings, prepare, training.stored)


def _job_from_before_an_upgrade(store: Store, owner: str, request: JobRequest, training: Training) -> jobs.Job | None:
    """Return the job that an earlier Nighttrain started for this same training, if it runs or has left a model.

    An upgrade changes the fingerprint, so such a job is recognised by its spec, its data, its baseline and its files.
    """
    inputs = {"spec", "examples", "baseline"}
    for job in jobs.created_for(store, owner):
        if job.work == training.fingerprint:
            continue
        earlier = JobRequest.read(store, f"{job.key}/{REQUEST}")
        if earlier.model_dump(include=inputs) != request.model_dump(include=inputs):
            continue
        with TemporaryDirectory() as folder:
            _pack(training, Path(folder))
            if _checksums(Path(folder)) != _checksums(store.fetch(f"{job.key}/{FILES}")):
                continue
        if jobs.get_status(store, job).outcome == "wait" or find_artifact(store, "train", job.work, ModelSummary):
            return job
    return None


def _checksums(folder: Path) -> dict[Path, File]:
    return {path.relative_to(folder): File.at(path) for path in folder.rglob("*") if path.is_file()}


def _pack(training: Training, folder: Path) -> None:
    """Copy the user's modules and the pretrained weights. Installed packages are left out: the image must have them."""
    spec = training.job.spec
    for path, root in source_files(spec.file, training_functions(spec)).items():
        if not is_installed(root):
            target = folder / CODE / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    if training.job.backbone:  # Keras tells its two formats of weights by their endings.
        shutil.copyfile(training.job.backbone, folder / f"{BACKBONE}{''.join(training.job.backbone.suffixes[-2:])}")


def _failure(store: Store, training: Training, job: jobs.Job, status: jobs.JobStatus) -> NighttrainError:
    logs = f"Its logs are at {job.link}"
    if status.outcome == "succeeded":
        return FinalError(
            f"The Vertex AI job succeeded, but there is no model in {store.uri('artifacts/train')}/"
            f"{training.fingerprint}. Check that train.vertex.image was built from Dockerfile.train. {logs}"
        )
    failure = JobFailure.find(store, f"{job.key}/{FAILURE}") or JobFailure(message="", exit_status=1)
    lines = [f"The Vertex AI job ended as {status.state}.", status.message.strip(), failure.message, logs]
    message = "\n".join(line for line in lines if line)
    if failure.diverged:
        return Diverged(message)
    if status.outcome == "cancelled":
        return FinalError(message)
    error_types = {SpecError.exit_status: SpecError, DataError.exit_status: DataError}
    return error_types.get(failure.exit_status, StageError)(message)
