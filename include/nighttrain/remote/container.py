"""The training container. It reads a job request from the store, plans the same training, and carries it out."""

import json
import logging
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace

from nighttrain.errors import Diverged, NighttrainError, SpecError
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.pipeline.failures import explain
from nighttrain.releases.history import History
from nighttrain.spec import Spec
from nighttrain.spec.load import restore_spec
from nighttrain.stages.train.on_vertex import BACKBONE, CODE, FAILURE, FILES, REQUEST, JobFailure, JobRequest
from nighttrain.stages.train.planning import plan_training
from nighttrain.store import Store, open_artifact, open_folder
from nighttrain.training.entry import train_as_assistant, train_as_chief
from nighttrain.training.job import ALONE, Preempted, Rank, stop_soon
from nighttrain.version import __version__

log = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        print("This is run by a Vertex AI job that Nighttrain has made, with a store and the job's key in it.")
        return SpecError.exit_status
    signal.signal(signal.SIGTERM, lambda *_: stop_soon.set())
    os.environ["KERAS_BACKEND"] = "tensorflow"
    logger = logging.getLogger("nighttrain")
    logger.addHandler(logging.StreamHandler(sys.stdout))  # Cloud Logging takes standard error for errors.
    logger.setLevel(logging.INFO)
    logger.propagate = False

    store, key = open_folder(arguments[0]), arguments[1]
    try:
        _train(store, key)
    except Preempted as stop:
        log.info("%s", stop)
        return 128 + signal.SIGTERM
    except Exception as error:
        known = isinstance(error, NighttrainError)
        failure = JobFailure(
            message=explain(error, "train"),
            exit_status=getattr(error, "exit_status", 1),
            diverged=isinstance(error, Diverged),
        )
        log.error("%s", failure.message, exc_info=not known)
        with suppress(NighttrainError):
            store.create(f"{key}/{FAILURE}", failure.to_bytes())
        return failure.exit_status
    return 0


def _train(store: Store, key: str) -> None:
    request, files = JobRequest.read(store, f"{key}/{REQUEST}"), store.fetch(f"{key}/{FILES}")
    differs = SpecError(
        f"The image has Nighttrain {__version__}, and it plans another training than the Nighttrain "
        f"{request.nighttrain} that started the job. Rebuild the image from the same source, with the same versions of "
        "any installed model code."
    )
    if request.nighttrain != __version__:
        raise differs
    training = plan_training(
        restore_spec(request.spec, files / CODE / request.spec_name),
        open_artifact(store, request.examples, ExamplesSummary),
        request.data_date,
        History.read(store).releases[request.baseline - 1] if request.baseline else None,
        next(files.glob(f"{BACKBONE}*"), None),
    )
    if training.fingerprint != request.fingerprint:
        raise differs
    _require_gpus(training.job.spec)
    rank = _rank()
    training = replace(training, job=replace(training.job, rank=rank))
    if rank.number == 0:
        log.info("The model is in %s.", store.uri(training.carry_out(train_as_chief).key))
    elif not training.stored():
        train_as_assistant(training.job)


def _require_gpus(spec: Spec) -> None:
    """Raise if the GPUs cannot be used. Otherwise they would be billed every night while the CPU trains."""
    import tensorflow as tf

    if spec.train.vertex and spec.train.vertex.accelerator_type and not tf.config.list_physical_devices("GPU"):
        raise SpecError(
            "train.vertex.accelerator_type is set, and TensorFlow finds no GPU. Build the image with --build-arg GPU=1."
        )


def _rank() -> Rank:
    """Return this machine's place in the cluster. Each pool counts from 0, so index 0 need not be the chief."""
    config = json.loads(os.environ.get("TF_CONFIG", "{}").replace('"master"', '"chief"'))
    pools = config.get("cluster", {})
    machines = [(pool, index) for pool in ("chief", "worker") for index in range(len(pools.get(pool, ())))]
    if len(machines) < 2:
        return ALONE
    os.environ["TF_CONFIG"] = json.dumps(config)  # TensorFlow no longer knows the name "master".
    return Rank(machines.index((config["task"]["type"], config["task"]["index"])), len(machines))
