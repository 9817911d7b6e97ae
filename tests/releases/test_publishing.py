"""The published site and its rollouts, with made-up releases."""

import hashlib
import itertools
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
import requests

from nighttrain.errors import SpecError
from nighttrain.pipeline.prune import prune
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.promotion import promote
from nighttrain.releases.publishing import publish, roll_out, site_of
from nighttrain.releases.publishing.site import prune_site
from nighttrain.spec.load import restore_spec
from nighttrain.store import in_bucket, open_store
from tests.releases.proposals import SIGNATURE, WIDER, day, propose
from tests.releases.test_promises import PROCESSES


class Published:
    def __init__(self, location, rollout=(10, 50, 100), name="p", to=None):
        push = {"publish": {"to": to or f"{location}/site", "rollout": list(rollout)}}
        keys = {"name": name, "task": "regression", "data": {"source": "data.csv", "label": "y"}, "push": push}
        self.spec, self.store = restore_spec(keys, Path("spec.yaml").absolute()), open_store(location, name)
        self.site = site_of(self.spec, self.store)

    def push(self, night, signature=SIGNATURE):
        promote(self.store, propose(self.store, f"run{night}", night, signature=signature))
        publish(self.spec, self.store, data_date=day(night))

    def move(self, percent, version=None):
        return roll_out(self.spec, self.store, percent, version, "ann")

    def roll_back(self):
        roll_back(self.store, None, "ann")
        publish(self.spec, self.store)

    def offered(self):
        """What a client sees of each contract. Every file that the manifest names must be whole."""
        offered = {}
        for number, contract in json.loads(self.site.read("manifest.json") or '{"contracts": {}}')["contracts"].items():
            stable, begun = contract["stable"], contract["next"]
            for file in (each for entry in (stable, begun) if entry for each in (entry, entry["known_answers"])):
                content = self.site.read(file["file"])
                assert (len(content), hashlib.sha256(content).hexdigest()) == (file["size"], file["sha256"])
            offered[number] = (stable["version"], begun and (begun["version"], begun["percent"]))
        return offered


@pytest.fixture
def published(tmp_path):
    return Published(str(tmp_path))


def test_a_rollout_finishes_before_the_newest_waiting_release_begins(location):
    published = Published(location)
    published.push(1)
    assert published.offered() == {"1": (1, None)}
    for night in (2, 3, 4):
        published.push(night)
        assert published.offered() == {"1": (1, (2, 10))}
    assert published.move(100) == "Release 2 is published as the stable release of contract 1."
    published.push(5)
    assert published.offered() == {"1": (2, (5, 10))}


def test_a_halt_takes_effect_at_once_and_can_be_undone(published):
    published.push(1)
    published.push(2)
    assert "halted" in published.move(0)
    assert published.offered() == {"1": (1, None)}
    published.push(2)  # A retry of the push does not begin it again.
    assert published.offered() == {"1": (1, None)}
    published.move(30)
    published.push(3)
    published.move(0)
    published.move(100)  # This resumes release 2, and leaves the waiting one alone.
    with pytest.raises(SpecError, match="name it with --version 3"):
        published.move(100)
    assert published.offered() == {"1": (2, None)}


def test_a_rollback_takes_effect_at_once_and_passes_over_a_halted_release(published):
    for night, percent in ((1, None), (2, 0), (3, 100), (4, 50)):
        published.push(night)
        if percent is not None:
            published.move(percent)
    published.roll_back()
    assert published.offered() == {"1": (3, None)}
    published.roll_back()
    assert published.offered() == {"1": (1, None)}


@pytest.mark.parametrize(
    ("percent", "version", "message"),
    [
        (50, 1, "use `nighttrain rollback --to`"),
        (101, None, "from 0 to 100"),
        (50, 2, "passed over"),
        (50, 9, "does not exist"),
    ],
)
def test_a_move_that_makes_no_sense_is_refused(published, percent, version, message):
    for night in (1, 2):
        published.push(night)
    published.move(0)
    published.push(3)
    with pytest.raises(SpecError, match=message):
        published.move(percent, version)
    assert published.offered() == {"1": (1, (3, 10))}


def test_an_older_contract_keeps_its_last_release_through_pruning(location):
    published = Published(location, rollout=[100])
    for night in range(1, 8):
        published.push(night, SIGNATURE if night < 4 else WIDER)
    assert prune(published.store, 0, False, "ann").releases == [2, 4, 5]  # Release 1 is the anchor.
    prune_site(published.store, "p", published.site)
    assert published.offered() == {"1": (3, None), "2": (7, None)}
    assert {name.partition("-")[0] for name in published.site.children("")} == {"1", "3", "6", "7", "manifest.json"}


def test_files_that_were_lost_from_the_site_are_put_back(published):
    published.push(1)
    [model] = Path(published.site.uri()).glob("*/model.tflite")
    model.write_bytes(model.read_bytes()[::-1])
    publish(published.spec, published.store)
    assert published.offered() == {"1": (1, None)}
    (model.parent / "known_answers.json").unlink()
    publish(published.spec, published.store)
    assert published.offered() == {"1": (1, None)}


@pytest.mark.parametrize(("name", "message"), [("other", "belongs to the pipeline p"), ("p", "does not have")])
def test_the_site_of_another_pipeline_or_store_is_left_alone(published, tmp_path, name, message):
    published.push(1)
    intruder = Published(str(tmp_path / "elsewhere"), name=name, to=published.site.uri())
    with pytest.raises(SpecError, match=message):
        intruder.push(1)
    assert published.offered() == {"1": (1, None)}


def test_a_bucket_lets_models_be_cached_for_ever_and_the_manifest_never(gcs, in_a_bucket):
    published = Published(in_a_bucket)
    published.push(1)
    url = published.site.uri().replace("gs:/", gcs.url)
    manifest = requests.get(f"{url}/manifest.json")
    model = requests.get(f"{url}/{manifest.json()['contracts']['1']['stable']['file']}")
    assert (manifest.headers["Cache-Control"], manifest.headers["Content-Type"]) == ("no-cache", "application/json")
    assert "immutable" in model.headers["Cache-Control"]


def test_a_slow_publisher_cannot_undo_a_rollback_on_a_bucket(in_a_bucket, monkeypatch):
    published = Published(in_a_bucket, rollout=[100])
    published.push(1)
    promote(published.store, propose(published.store, "second", 2))
    create = type(published.site).create

    def roll_back_first(store, key, *arguments):
        if key.endswith("model.tflite"):
            monkeypatch.undo()
            published.roll_back()
        return create(store, key, *arguments)

    monkeypatch.setattr(type(published.site), "create", roll_back_first)
    publish(published.spec, published.store, data_date=day(2))
    assert History.read(published.store).current.version == 1
    assert published.offered() == {"1": (1, None)}


def publish_until_killed(location, at_write):
    published, writes = Published(location), itertools.count()

    def strike(event, arguments):
        if in_bucket(location):
            writing = event == "http.client.send" and arguments[1].startswith((b"POST ", b"PUT ", b"DELETE "))
        else:
            creates = event == "open" and arguments[2] & os.O_CREAT
            writing = creates or event in ("os.mkdir", "os.link", "os.rename", "os.remove")
        if writing and next(writes) >= at_write:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(strike)
    publish(published.spec, published.store, data_date=day(2))
    os._exit(0)


def test_publishing_is_killed_at_each_write_and_a_polling_client_never_sees_a_missing_or_partial_file(location):
    seen = set()
    for at_write in range(100):
        published = Published(f"{location}/{at_write}")
        published.push(1)
        promote(published.store, propose(published.store, "run2", 2))
        process = PROCESSES.Process(target=publish_until_killed, args=(f"{location}/{at_write}", at_write))
        process.start()
        while process.is_alive():
            seen.add(published.offered()["1"])
            time.sleep(0.002)
        seen.add(published.offered()["1"])
        published.push(2)
        assert published.offered() == {"1": (1, (2, 10))}
        if process.exitcode == 0:
            break
    assert seen == {(1, None), (1, (2, 10))}
    assert at_write >= (5 if in_bucket(location) else 15)
