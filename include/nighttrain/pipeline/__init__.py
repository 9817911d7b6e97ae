"""The stage order, a run's record and its outcome: all that a front needs to run a pipeline.

Importing this package is light, so that parsing a DAG is. `nighttrain.pipeline.run` does the work.
"""

import getpass
from collections.abc import Sequence

from nighttrain import cloud
from nighttrain.spec import Spec
from nighttrain.store import Store, open_store, store_location
from nighttrain.worker import LITERT, TENSORFLOW

STAGES = ("ingest", "validate", "train", "evaluate", "export", "push", "report")
APPROVAL_DAYS = 3
WITH_TENSORFLOW = ("train", "evaluate", "export")


def stage_order(spec: Spec) -> list[str]:
    """The stages, with tuning and the user's own steps in their places."""
    before = {"train": ["tune"] if spec.train.tune else [], "push": [step.name for step in spec.push.checks]}
    before["report"] = [step.name for step in spec.push.actions]
    return [name for stage in STAGES for name in (*before.get(stage, ()), stage)]


def stages_to_run(spec: Spec, first: str = "ingest", until: str | None = None) -> list[str]:
    """Without the report, which is made however the others end."""
    order = stage_order(spec)[:-1]
    return order[order.index(first) : order.index(until) + 1 if until in order else None]


def warm_up(spec: Spec, coming: Sequence[str]) -> None:
    """Start the workers that the coming stages need. Their imports then take a second core, and none of our time."""
    if spec.train.vertex and "train" in coming:
        return
    if "train" in coming:
        TENSORFLOW.preload("tensorflow", "nighttrain.training.fit")
    elif set(coming) & set(WITH_TENSORFLOW):
        TENSORFLOW.preload("tensorflow", "nighttrain.evaluation.saved_model")
    if "export" in coming and coming[0] in WITH_TENSORFLOW:  # Before that, both cores are busy.
        LITERT.preload("ai_edge_litert.interpreter", "ai_edge_quantizer.quantizer")


def store_of(spec: Spec, location: str | None) -> Store:
    """For a front that has no credentials of its own to give: Google Cloud is reached as the spec says."""
    access = cloud.Access(impersonation_chain=spec.cloud.impersonation_chain)
    return open_store(store_location(location), spec.name, access)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
