"""A few nights of the soak, and that its checks notice a store that has been tampered with."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from benchmarks.soak.checks.ledger import Ledger, Promise
from benchmarks.soak.checks.stored import read
from benchmarks.soak.jobs import Tasks
from benchmarks.soak.machine import Attempt
from benchmarks.soak.nights import Soak
from benchmarks.soak.plan import EARLY_NIGHT, YEAR, Event, Night, make_plan
from tests.project import STAGES

pytestmark = pytest.mark.xdist_group("soak")

PLAN = [
    Night(1),
    Night(2, {Event.RUINED_FILE}),
    Night(3, {Event.OTHER_SPLIT, Event.REPEAT}),
    Night(4, {Event.MISSING_DAY, Event.PRUNE}, kills=["export"]),
]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    soak = Soak(tmp_path_factory.mktemp("soak"), seed=0)
    try:
        for night in PLAN:
            soak.play(night)
    finally:
        soak.machine.stop()
    return soak, soak.audit.ledger


def test_the_plan_of_a_year_has_every_event_and_kills_in_every_stage_and_leaves_the_compared_nights_alone():
    plan = make_plan(YEAR, seed=0)
    assert {event for night in plan for event in night.events} == set(Event)
    assert {phase for night in plan for phase in night.kills} == {*STAGES, "rollback", "prune"}
    assert not any(night.events or night.kills for night in (plan[EARLY_NIGHT - 1], plan[-1]))


@pytest.mark.slow
def test_a_few_nights_check_every_promise_and_break_none(played):
    soak, ledger = played
    assert [str(breach) for breach in ledger.breaches] == []
    assert set(ledger.made) == set(Promise)
    assert [cost.outcome for cost in soak.costs] == ["pushed", "stopped", "pushed", "pushed"]


class Scene:
    """The last release, and the run that made it."""

    def __init__(self, soak):
        self.stored, self.entry = soak.stored, soak.stored.releases()[3]
        self.run = Tasks(self.entry["run_id"], soak.world.today)
        self.result = self.stored.result(self.run.run_id)
        self.release = self.stored.root / self.entry["key"]
        self.earlier = self.stored.root / self.stored.releases()[2]["key"]

    def of(self, stage):
        return Path(self.result["stages"][stage]["path"])

    def append(self, **changes):
        event = {"format_version": 1, "released": self.entry | changes, "withdrawn": [], "pruned": []}
        write(self.stored.root / f"releases/log/{len(self.stored.log()) + 1:06d}.json", json.dumps(event).encode())


def write(path, content):
    path.unlink(missing_ok=True)  # Its other names keep what they had.
    path.write_bytes(content)


def edit(path, change):
    change(fields := read(path))
    write(path, json.dumps(fields).encode())


def read_tomorrow(scene):
    name = f"rides/{scene.run.data_date + timedelta(1)}/part.csv"
    edit(scene.of("ingest") / "summary.json", lambda summary: summary["origins"][-1].update(name=name))


def train_on_test_rows(scene):
    shutil.copy(next(scene.of("ingest").glob("test/*.tfrecord")), scene.of("ingest") / "train/more.tfrecord")


def score_other_inputs(scene):
    with np.load(path := scene.of("evaluate") / "candidate.npz") as scored:
        answers = scored["prediction"]
    np.savez(path, prediction=answers + 0.1)


def ship_another_file(scene):
    write(scene.release / "model.tflite", (scene.earlier / "model.tflite").read_bytes())


def release_older_data(scene):
    scene.append(version=4, data_date="2023-12-31", run_id="backfill", model_id="other")


def lose_a_file(scene):
    (scene.of("validate") / "schema.yaml").unlink()


def release_again(scene):
    scene.append(version=4)


def forget_skipped_rows(scene):
    write(scene.of("ingest") / "skipped.txt", b"")


def refuse_without_a_word(scene):
    edit(scene.of("report") / "result.json", lambda result: result.update(outcome="rejected", reasons=[]))


def drop_the_format_version(scene):
    edit(scene.release / "manifest.json", lambda manifest: manifest.pop("format_version"))


TAMPERINGS = {
    Promise.NO_FUTURE: read_tomorrow,
    Promise.NO_LEAK: train_on_test_rows,
    Promise.NO_SKEW: score_other_inputs,
    Promise.AS_SCORED: ship_another_file,
    Promise.NEVER_BACKWARDS: release_older_data,
    Promise.WHOLE_OR_ABSENT: lose_a_file,
    Promise.REPEATABLE: release_again,
    Promise.NO_SILENT_LOSS: forget_skipped_rows,
    Promise.A_WHY: refuse_without_a_word,
    Promise.READABLE: drop_the_format_version,
}


@pytest.fixture
def soak(played, tmp_path):
    """With a new ledger. Its store is put back afterwards."""
    soak, _ = played
    shutil.copytree(soak.stored.root, tmp_path / "intact")
    soak.audit.ledger = Ledger()
    yield soak
    shutil.rmtree(soak.stored.root)
    shutil.move(tmp_path / "intact", soak.stored.root)


@pytest.mark.slow
@pytest.mark.parametrize("promise", [None, *TAMPERINGS], ids=lambda promise: promise and promise.name.lower())
def test_each_check_notices_its_own_kind_of_tampering_and_none_objects_to_an_intact_store(soak, promise):
    scene = Scene(soak)
    if promise:
        TAMPERINGS[promise](scene)
    soak.audit.release(scene.entry)
    soak.audit.after_run(scene.run)
    soak.audit.log_seen = scene.stored.log()
    soak.audit.after_attempt(scene.run, Attempt(killed_in="push"))
    noticed = {breach.promise for breach in soak.audit.ledger.breaches if "could not be checked" not in breach.what}
    assert promise in noticed if promise else not soak.audit.ledger.breaches
