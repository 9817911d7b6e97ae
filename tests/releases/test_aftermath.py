"""What a prune, or a push that was cut short, leaves for the nights after it."""

import os
from dataclasses import replace

import pytest

from nighttrain.pipeline.outcome import result_of
from nighttrain.pipeline.prune import prune
from nighttrain.pipeline.record import RunRecord
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.promotion import promote
from nighttrain.stages.base.result import StageRecord, StageResult
from nighttrain.store import Document, build_artifact, open_store
from tests.releases.proposals import day, propose


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path), "p")


def test_a_rollback_to_any_release_that_a_prune_kept_finds_its_anchor(store):
    for night in range(1, 7):
        promote(store, replace(propose(store, f"run{night}", night), beats_anchor=night == 5))
    assert prune(store, keep=3, dry_run=False, user="ann").releases == [2, 3]
    target, _ = roll_back(store, 4, "ann")
    assert History.read(store).anchor(target).version == 1


@pytest.mark.parametrize(
    "push", [StageRecord(status="running"), StageRecord(result=StageResult(outcome="failed", reasons=["Interrupted."]))]
)
def test_a_push_that_is_ended_after_making_its_release_does_not_report_that_nothing_was_released(store, push):
    record = RunRecord(pipeline="p", run_id="run", data_date=day(1), stages={"push": push})
    promote(store, propose(store, "another", 0))
    assert result_of(record, store).headline == "Failed: nothing was released"
    promote(store, propose(store, "run", 1))
    assert result_of(record, store).headline == "Failed after release 2 was made"
    assert "run the push again" in result_of(record, store).reasons[-1]


def test_a_prune_that_is_cut_short_leaves_no_commit_without_its_files(store, monkeypatch):
    def build(draft):
        (draft.folder / "file").touch()
        return Document()

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    for number in range(20):  # A folder's entries come in any order.
        home = build_artifact(store, "train", number, Document, build).key.rpartition("/")[0]
        with monkeypatch.context() as patch:
            patch.setattr(os, "rmdir", interrupt)
            with pytest.raises(KeyboardInterrupt):
                prune(store, keep=0, dry_run=False, user="ann")
        assert store.sizes(home) == {}
        store.delete(home)
