"""Never backwards, whole or absent, repeatable: under any order of events, races, kills and a full disk."""

import errno
import itertools
import multiprocessing
import os
import random
import secrets
import signal
import sys
import time
from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from nighttrain.errors import SpecError
from nighttrain.pipeline.prune import prune
from nighttrain.pipeline.record import RunRecord
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.promotion import promote
from nighttrain.releases.publishing.serving import serve_current
from nighttrain.reports.result import BaselineReference
from nighttrain.stages.base.result import StageRecord
from nighttrain.store import in_bucket, open_folder, open_store
from nighttrain.store.run_keys import RECORD
from tests.releases.proposals import FILES, check_history, propose, quality

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.releases.test_promises", "nighttrain.store.gcs"])


class Nights(RuleBasedStateMachine):
    """A run starts, and pushes at any later time and any number of times."""

    runs = Bundle("runs")

    def __init__(self, location):
        super().__init__()
        self.location = f"{location}/{secrets.token_hex(4)}"
        self.store = open_store(self.location, "p")
        self.tonight, self.ids, self.served = 10, itertools.count(), []

    def teardown(self):
        open_folder(self.location).delete("")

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
        record = RunRecord(pipeline="p", run_id=run_id, baseline=baseline, stages={"ingest": StageRecord()})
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
        serve_current(self.store, f"{self.location}/serving")
        assert served(f"{self.location}/serving") == (current and current.entry.model_id)


@pytest.mark.slow
def test_any_order_of_runs_pushes_rollbacks_and_prunes(location):
    stories = settings(max_examples=10 if in_bucket(location) else 60, stateful_step_count=30)
    run_state_machine_as_test(lambda: Nights(location), settings=stories)


def served(location):
    """The model that TensorFlow Serving would load. A folder with a graph in it must be whole."""
    folder = open_folder(location)
    ready = [name for name in folder.children("") if name.isdecimal() and "saved_model.pb" in folder.children(name)]
    for number in ready:
        assert {name.partition("/")[2] for name in FILES[1:]} < folder.sizes(number).keys()
    graph = ready and folder.read(f"{max(ready, key=int)}/saved_model.pb").decode()
    return graph[: len(graph) // 100] if graph else None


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
        serve_current(store, f"{folder}/serving{race}")


@pytest.mark.slow
def test_eight_processes_race_to_push_again_and_again(location):
    """Two of the eight are the same run, as when a retry overtakes a try that is still alive."""
    barrier, races = PROCESSES.Barrier(8), 10 if in_bucket(location) else 50
    racers = [PROCESSES.Process(target=racer, args=(location, number, barrier, races)) for number in range(8)]
    stores = [open_store(location, f"race{race}") for race in range(races)]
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
        assert served(f"{location}/serving{race}") == history.current.entry.model_id
    assert max(len(History.read(store).releases) for store in stores) > 1


def push_with_a_fault(location, at_write, fault):
    """Counts every call that changes the disk or the bucket, and strikes before the one asked for."""
    store, writes = open_store(location, "p"), itertools.count()
    proposal = propose(store, "second", 2)

    def is_a_write(event, arguments):
        if in_bucket(location):
            return event == "http.client.send" and arguments[1].startswith((b"POST ", b"PUT ", b"DELETE "))
        creates = event == "open" and arguments[2] & os.O_CREAT
        return creates or event in ("os.mkdir", "os.link", "os.rename", "os.remove")

    def strike(event, arguments):
        if is_a_write(event, arguments) and next(writes) >= at_write and (fault == "kill" or event != "os.remove"):
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(strike)
    try:
        promote(store, proposal)
        serve_current(store, f"{location}/serving")
    except OSError:
        os._exit(errno.ENOSPC)
    os._exit(0)


@pytest.mark.parametrize(
    ("location", "fault"), [("disk", "kill"), ("disk", "full disk"), ("bucket", "kill")], indirect=["location"]
)
def test_a_push_that_is_struck_at_each_of_its_writes_is_whole_or_absent_and_its_retry_adds_one_release(location, fault):
    seen = set()
    for at_write in range(200):
        folder = f"{location}/{at_write}"
        store = open_store(folder, "p")
        promote(store, propose(store, "first", 1))
        process = PROCESSES.Process(target=push_with_a_fault, args=(folder, at_write, fault))
        process.start()
        while process.is_alive():
            check_history(store)
            time.sleep(0.001)
        seen.add((process.exitcode != 0, check_history(store).current.version))
        assert served(f"{folder}/serving") in (None, "0-second")
        assert promote(store, propose(store, "second", 2)).outcome == "pushed"
        serve_current(store, f"{folder}/serving")
        assert (len(check_history(store).releases), served(f"{folder}/serving")) == (2, "0-second")
        if process.exitcode == 0:
            break
    assert seen == {(True, 1), (True, 2), (False, 2)}
    assert at_write >= (9 if in_bucket(location) else 16)
