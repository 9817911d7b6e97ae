"""Deciding what a run must do again when it finds one of its artifacts damaged."""

from contextlib import suppress

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.pipeline.record import RunRecord
from nighttrain.store import Document, Store, open_artifact
from nighttrain.store.artifacts import SUMMARY, DamagedArtifact
from nighttrain.store.documents import Damaged


def stages_to_repeat(store: Store, record: RunRecord, stage: str, damage: DamagedArtifact) -> list[str]:
    """Return the stages before `stage`, starting at the one that made the damaged artifact, if one of them did."""
    earlier = record.predecessors(stage)
    maker = next((name for name in earlier if record.results[name].key == damage.key), None)
    if maker == "ingest":
        _check_partitions(store, damage.key)
    return earlier[earlier.index(maker) :] if maker else []


def _check_partitions(store: Store, examples_key: str) -> None:
    """Verify the partitions too. Ingest refers to their files without reading them, so it could inherit damage."""
    try:
        made_from = ExamplesSummary.read(store, f"{examples_key}/{SUMMARY}").made_from
    except Damaged:
        return
    for key in made_from:
        with suppress(DamagedArtifact):  # Finding the damage is enough: ingest then builds that partition again.
            artifact = open_artifact(store, key, Document)
            artifact.paths(artifact.files)
