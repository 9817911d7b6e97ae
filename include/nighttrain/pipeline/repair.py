"""Deciding what a run must do again when it finds one of its artifacts damaged."""

from contextlib import suppress

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.pipeline.record import RunRecord
from nighttrain.store import Document, Store, open_artifact
from nighttrain.store.artifacts import SUMMARY, DamagedArtifact
from nighttrain.store.documents import Damaged


def stages_to_repeat(store: Store, record: RunRecord, stage: str, damage: DamagedArtifact) -> list[str]:
    """The stages before `stage`, from the one that made the damaged artifact. None are needed if `stage` made it."""
    earlier = record.order[: record.order.index(stage)]
    maker = next((name for name in earlier if record.steps[name].key == damage.key), None)
    if maker == "ingest":
        _check_partitions(store, damage.key)
    return earlier[earlier.index(maker) :] if maker else []


def _check_partitions(store: Store, examples_key: str) -> None:
    """Ingest takes over its partitions' files unread, so it would take over the same damage if that is theirs too."""
    try:
        made_from = ExamplesSummary.read(store, f"{examples_key}/{SUMMARY}").made_from
    except Damaged:
        return
    for key in made_from:
        with suppress(DamagedArtifact):  # Finding the damage is enough: ingest then builds that partition again.
            open_artifact(store, key, Document).verify()
