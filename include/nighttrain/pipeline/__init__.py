"""A run, its record and its outcome.

Importing this package is quick, because parsing a DAG does it. `nighttrain.pipeline.run` does the work.
"""

import getpass
from collections.abc import Sequence
from importlib import import_module

from nighttrain import cloud
from nighttrain.spec import Spec
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.registry import STAGES
from nighttrain.store import Store, open_store, store_location
from nighttrain.worker import LITERT, TENSORFLOW
from nighttrain.worker.fork_server import reseed_numpy_in_forks


def warm_up(spec: Spec, coming: Sequence[Stage]) -> None:
    """Start the workers that the coming stages need, so that their slow imports run on a second core meanwhile."""
    names = [stage.name for stage in coming]
    if spec.train.vertex and "train" in names:
        return
    modules = [stage.preload for stage in coming if stage.preload]
    if modules:
        TENSORFLOW.preload("tensorflow", modules[0])
    if "export" in names and coming[0].needs_tensorflow:  # Before that, both cores are busy.
        LITERT.preload("ai_edge_litert.interpreter", "ai_edge_quantizer.quantizer")


def preload_for_forks() -> None:
    """Do the slow imports once, for all the tasks that will be forked from this process."""
    TENSORFLOW.keep_warm("tensorflow", *filter(None, (stage.preload for stage in STAGES)))
    stages = [f"nighttrain.stages.{stage.module or stage.name}" for stage in STAGES]
    for module in ("nighttrain.pipeline.run", *stages, "pandas"):
        import_module(module)
    reseed_numpy_in_forks()


def store_of(spec: Spec, location: str | None) -> Store:
    """Open the pipeline's store with the default credentials, acting as the service account that the spec names."""
    access = cloud.Access(impersonation_chain=spec.cloud.impersonation_chain)
    return open_store(store_location(location), spec.name, access)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
