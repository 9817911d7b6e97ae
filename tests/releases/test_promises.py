"""Never backwards, whole or absent, repeatable: under any order of events, races, kills and a full disk."""

import errno
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from nighttrain.errors import SpecError
from nighttrain.pipeline.prune import prune
from nighttrain.pipeline.record import RECORD, RunRecord, Step
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.promotion import promote
from nighttrain.releases.serving import serve_current
from nighttrain.reports.result import BaselineReference
from nighttrain.store import open_store
from tests.releases.proposals import FILES, check_history, propose, quality

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.releases.test_promises"])


class Nights(RuleBasedStateMachine):
    """A run starts, and pushes at any later time and any number of times."""

    runs = Bundle("runs")

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = open_store(str(self.folder), "p")
        self.tonight, self.ids, self.served = 10, itertools.count(), []

    def teardown(self):
        shutil.rmtree(self.folder)

    @rule(
        target=runs,
        later=st.sampled_from([1, 1, 0, -5]),
        score=st.integers(0, 2),
        model=st.integers(0, 2),
        force=st.booleans(),
    )
    def start(self, later, score, model, force):
        self.tonight += max(later, 0)
        run_id, compared = f"run{next(self.ids)}", []
        proposal = propose(self.store, run_id, self.tonight + min(later, 0), score, model, force, compared)
        baseline = proposal.baseline and BaselineReference(
            version=proposal.baseline.version, data_date=proposal.baseline.entry.data_date
        )
        record = RunRecord(pipeline="p", run_id=run_id, baseline=baseline, steps={"ingest": Step()})
        self.store.replace(f"{record.key}/{RECORD}", record.to_bytes())
        return proposal, compared

    @rule(run=runs)
    def push(self, run):
        proposal, compared = run
        before = History.read(self.store)
        outcome = promote(self.store, proposal).outcome
        after = History.read(self.store)
        if after.events > before.events:
            assert (outcome, after.current.entry.run_id) == ("pushed", proposal.manifest.run_id)
            if before.current:
                assert before.current.version in compared
                assert before.current.entry.data_date <= after.current.entry.data_date
                assert before.current.entry.model_id != after.current.entry.model_id
            withdrawn = {release.entry.model_id for release in before.releases if release.withdrawn}
            assert proposal.manifest.forced_by or after.current.entry.model_id not in withdrawn
        assert promote(self.store, proposal).outcome == outcome
        assert History.read(self.store).events == after.events

    @rule(to=st.none() | st.integers(1, 4))
    def rollback(self, to):
        with suppress(SpecError):
            target, _ = roll_back(self.store, to, "ann")
            assert History.read(self.store).current.version == target.version

    @rule(keep=st.integers(0, 2))
    def prune(self, keep):
        before = History.read(self.store)
        needed = [*before.standing[-2:], before.anchor(before.current)]
        prune(self.store, keep, False, "ann")
        assert History.read(self.store).standing[-2:] == before.standing[-2:]
        for release in filter(None, needed):
            release.verify()

    @invariant()
    def whole_and_in_order(self):
        current = check_history(self.store).current
        serve_current(self.store, self.folder / "serving")
        if current:
            highest = max((self.folder / "serving").iterdir(), key=lambda path: int(path.name))
            assert (highest / "saved_model.pb").read_text() == current.entry.model_id * 100


TestNights = Nights.TestCase
TestNights.settings = settings(max_examples=60, stateful_step_count=30)


def racer(folder, number, barrier, rounds):
    draw = random.Random(number)
    for race in range(rounds):
        store = open_store(folder, f"race{race}")
        proposal = propose(
            store,
            f"run{number // 2 if number < 2 else number}",
            *((1, 1) if number < 2 else (draw.randrange(3), draw.randrange(3))),
        )
        barrier.wait(120)
        promote(store, proposal)
        serve_current(store, Path(folder) / f"serving{race}")


def test_eight_processes_race_to_push_fifty_times(tmp_path):
    """Two of the eight are the same run, as when a retry overtakes a try that is still alive."""
    barrier = PROCESSES.Barrier(8)
    racers = [PROCESSES.Process(target=racer, args=(str(tmp_path), number, barrier, 50)) for number in range(8)]
    stores = [open_store(str(tmp_path), f"race{race}") for race in range(50)]
    for process in racers:
        process.start()
    while any(process.is_alive() for process in racers):
        for store in stores:
            check_history(store)
    assert [process.exitcode for process in racers] == [0] * 8
    for race, store in enumerate(stores):
        history = check_history(store)
        scores = list(map(quality, history.releases))
        assert scores == sorted(scores)
        assert set(store.children("releases")) == {
            "log",
            *(release.entry.key.split("/")[1] for release in history.releases),
        }
        highest = max((tmp_path / f"serving{race}").iterdir(), key=lambda path: int(path.name))
        assert (highest / "saved_model.pb").read_text() == history.current.entry.model_id * 100
    assert max(len(History.read(store).releases) for store in stores) > 1


def push_with_a_fault(folder, at_write, fault):
    """Counts every call that changes the disk, and strikes before the one asked for."""
    store, writes = open_store(folder, "p"), itertools.count()
    proposal = propose(store, "second", 2)

    def strike(event, arguments):
        changes = event in ("os.mkdir", "os.link", "os.rename", "os.remove") or (
            event == "open" and arguments[2] & os.O_CREAT
        )
        if changes and next(writes) >= at_write and (fault == "kill" or event != "os.remove"):
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(strike)
    try:
        promote(store, proposal)
        serve_current(store, Path(folder) / "serving")
    except OSError:
        os._exit(errno.ENOSPC)
    os._exit(0)


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_push_that_is_struck_at_each_of_its_writes_is_whole_or_absent_and_its_retry_adds_one_release(tmp_path, fault):
    seen = set()
    for at_write in range(200):
        folder = tmp_path / str(at_write)
        store = open_store(str(folder), "p")
        promote(store, propose(store, "first", 1))
        process = PROCESSES.Process(target=push_with_a_fault, args=(str(folder), at_write, fault))
        process.start()
        while process.is_alive():
            check_history(store)
            time.sleep(0.001)
        seen.add((process.exitcode != 0, check_history(store).current.version))
        for served in folder.glob("serving/[0-9]*"):
            assert all((served / name.partition("/")[2]).exists() for name in FILES[1:])
        assert promote(store, propose(store, "second", 2)).outcome == "pushed"
        assert len(check_history(store).releases) == 2
        if process.exitcode == 0:
            break
    assert seen == {(True, 1), (True, 2), (False, 2)}
    assert at_write > 15
