"""Deciding what a run must do again when it finds one of its artifacts damaged."""

from contextlib import suppress

from nighttrain.errors import FinalError
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.pipeline.record import RunRecord
from nighttrain.releases.history import History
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


def refuse_if_pruned(store: Store, record: RunRecord, stage: str) -> None:
    """Keep an old run from running a stage again if that would fail, or would erase that it made a release."""
    if not record.reported or stage in record.side_stages:
        return
    baseline = History.read(store).releases[record.baseline.version - 1] if record.baseline else None
    inputs = [record.results[name].key for name in record.predecessors(stage) if name in record.stages]
    has_pushed = any(result.outcome == "pushed" for result in record.results.values())
    if (baseline and baseline.pruned) or (has_pushed and not all(map(store.children, filter(None, inputs)))):
        raise FinalError(
            f"The files that {stage} needs from this run have been pruned, so the run stays as it ended. To train for "
            f"{record.data_date} again, start a new run."
        )
