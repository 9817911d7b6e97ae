"""These tests play sixteen nights of the soak, and then tamper with the store to show that its checks notice."""

import json
import re
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from benchmarks.soak.checks.results import CheckResults, Promise
from benchmarks.soak.checks.store_files import read, shards
from benchmarks.soak.jobs import RunJob
from benchmarks.soak.nights import Soak
from benchmarks.soak.plan import Event, Night
from benchmarks.soak.process import Attempt

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("soak")]

# Each night is listed with the outcome of its scheduled run.
PLAN = [
    (Night(1), "pushed"),
    (Night(2, {Event.RUINED_FILE}), "stopped"),
    (Night(3, {Event.OTHER_SPLIT, Event.REPEAT}), "pushed"),
    (Night(4, {Event.DAMAGED_RUN_RECORD, Event.PRUNE}, kills=["export"]), "pushed"),
    (Night(5, {Event.RACE}), "pushed"),  # It prunes, so it comes before the nights that are checked again.
    (Night(6, {Event.RENAME}), "stopped"),
    (Night(7, {Event.SWAP}), "stopped"),
    (Night(8, {Event.CUT_WHILE_READ}), "pushed"),
    (Night(9, {Event.DAMAGED_RECORDS}), "pushed"),
    (Night(10, {Event.DAMAGED_ARTIFACT}), "pushed"),
    (Night(11, {Event.DAMAGED_RELEASE}), "failed"),
    (Night(12, {Event.DAMAGED_RELEASE}), "failed"),  # The owner restored the first one, and passes this one with force.
    (Night(13, {Event.SPEC_EDITED}), "pushed"),
    (Night(14, {Event.CUT_FILE}), "pushed"),
    (Night(15, {Event.FEED_DOWN}), "pushed"),  # The cut file has been repaired, so the data has changed.
    (Night(16, {Event.FEED_DOWN}), "unchanged"),
]
REPEAT_NIGHT, RENAME_NIGHT, CUT_FILE_NIGHT, LAST_RELEASE_NIGHT, UNCHANGED_NIGHT = 3, 6, 14, 15, 16


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    soak = Soak(tmp_path_factory.mktemp("soak"), seed=0, prunes_nightly=False)  # Earlier nights are checked again.
    try:
        for night, _ in PLAN:
            soak.play(night)
    finally:
        soak.runner.process.stop()
    return soak, soak.checker.results


def test_sixteen_nights_of_faults_check_every_promise_and_break_none(played):
    soak, results = played
    assert [str(failure) for failure in results.failures] == []
    assert set(results.counts) == set(Promise)
    assert [cost.outcome for cost in soak.costs] == [outcome for _, outcome in PLAN]


class PlayedStore:
    """This finds the files that the tests tamper with, and runs all checks on them again."""

    def __init__(self, soak):
        self.soak, self.stored, self.checker = soak, soak.stored, soak.checker
        *_, previous, self.entry = self.stored.releases().values()
        self.release = self.stored.root / self.entry["key"]
        self.previous_release = self.stored.root / previous["key"]
        self.log_length = len(self.stored.log())

    def job(self, night=LAST_RELEASE_NIGHT):
        day = self.soak.project.today - timedelta(len(PLAN) - night)
        return RunJob(f"scheduled__{day + timedelta(1)}T02:00:00+00:00", day)

    def folder(self, stage, night=LAST_RELEASE_NIGHT):
        return Path(self.stored.result(self.job(night).run_id)["stages"][stage]["path"])

    def edit_result(self, night=LAST_RELEASE_NIGHT, **changes):
        edit_json(self.folder("report", night) / "result.json", lambda result: result.update(changes))

    def append_event(self, **changes):
        event = {"format_version": 1, "released": None, "withdrawn": [], "pruned": []} | changes
        write(self.stored.root / f"releases/log/{self.log_length + 1:06d}.json", json.dumps(event).encode())

    def release_again(self, **changes):
        self.append_event(released=self.entry | {"version": self.entry["version"] + 1} | changes)

    def failures(self):
        self.checker.check_release(self.entry)
        for night in (RENAME_NIGHT, CUT_FILE_NIGHT, LAST_RELEASE_NIGHT, UNCHANGED_NIGHT):
            self.checker.after_run(self.job(night))
        self.checker.after_repeat(self.job(REPEAT_NIGHT), self.log_length)
        self.checker.log_seen = self.stored.log()
        self.checker.after_attempt(self.job(), Attempt())
        self.checker.after_prune([self.entry["version"] - 1, self.entry["version"]], whole_store=True)
        return self.checker.results.failures


@pytest.fixture
def store(played, tmp_path, monkeypatch):
    """Give the played store with no check results yet, and restore it after the test."""
    soak, _ = played
    shutil.copytree(soak.stored.root, tmp_path / "intact")
    monkeypatch.setattr(soak.checker, "results", CheckResults())
    monkeypatch.setattr(soak.checker, "inputs", dict(soak.checker.inputs))
    monkeypatch.setattr(soak.checker, "releases", dict(soak.checker.releases))
    yield PlayedStore(soak)
    shutil.rmtree(soak.stored.root)
    shutil.move(tmp_path / "intact", soak.stored.root)


def write(path, content):
    path.unlink(missing_ok=True)  # Its other hard links keep their content.
    path.write_bytes(content)


def edit_json(path, change):
    fields = read(path)
    change(fields)
    write(path, json.dumps(fields).encode())


def edit_text(path, pattern, replacement):
    write(path, re.sub(pattern, replacement, path.read_text()).encode())


def read_tomorrow(store):
    name = f"rides/{store.job().data_date + timedelta(1)}/part.csv"
    edit_json(store.folder("ingest") / "summary.json", lambda summary: summary["origins"][-1].update(name=name))


def name_tomorrow_in_an_error(store):
    store.edit_result(RENAME_NIGHT, reasons=[f"It has days up to {store.job().data_date}."])


def train_on_test_rows(store):
    edit_json(store.folder("ingest") / "records.json", lambda index: index["train"].append(index["test"][0]))


def score_other_inputs(store):
    path = store.folder("evaluate") / "candidate.npz"
    with np.load(path) as scored:
        probabilities = scored["probabilities"]
    np.savez(path, probabilities=probabilities[::-1])


def preprocess_as_the_previous_release(store):
    name = "training/preprocessing.json"
    write(store.release / name, (store.previous_release / name).read_bytes())


def ship_another_file(store):
    write(store.release / "model.tflite", (store.previous_release / "model.tflite").read_bytes())


def reverse_the_classes(store):
    path = store.release / "labels.txt"
    write(path, b"\n".join(reversed(path.read_bytes().splitlines())))


def add_the_cut_label_as_a_class(store):
    path = store.release / "labels.txt"
    write(path, path.read_bytes().rstrip() + b"\nca\n")


def release_older_data(store):
    store.release_again(data_date="2023-12-31", run_id="backfill", model_id="other")


def release_again(store):
    store.release_again()


def skip_the_previous_release(store):
    edit_json(store.release / "manifest.json", lambda manifest: manifest.update(replaced=1))


def prune_the_anchor(store):
    store.append_event(pruned=[read(store.release / "manifest.json")["anchor"]])


def withdraw_without_serving(store):
    store.append_event(withdrawn=[store.entry["version"]])


def lose_a_file(store):
    (store.folder("validate") / "schema.yaml").unlink()


def damage_the_training_records(store):
    store.soak.damage.flip_a_bit([path.with_suffix(".ids.npy") for path in shards(store.folder("ingest"), "train")])


def copy_damage_into_the_release(store):
    damaged = store.soak.damage.flip_a_bit([store.folder("validate") / "schema.yaml"])
    write(store.release / "schema.yaml", damaged.read_bytes())


def forget_skipped_rows(store):
    write(store.folder("ingest") / "skipped.txt", b"")


def hide_the_cut(store):
    store.edit_result(CUT_FILE_NIGHT, warnings=[])


def reject_without_a_reason(store):
    store.edit_result(outcome="rejected", reasons=[])


def stop_for_a_wrong_reason(store):
    store.edit_result(RENAME_NIGHT, reasons=["Something is wrong with the data."])


def push_despite_the_rename(store):
    store.edit_result(RENAME_NIGHT, outcome="pushed")


def fail_without_a_cause(store):
    store.edit_result(outcome="failed")


def drop_the_format_version(store):
    edit_json(store.release / "manifest.json", lambda manifest: manifest.pop("format_version"))


def give_the_data_date_as_the_newest_row(store):
    store.edit_result(newest_row=str(store.job().data_date))


def name_another_baseline(store):
    store.edit_result(baseline={"version": 1, "data_date": "2024-01-01"})


def name_another_release(store):
    store.edit_result(release={"version": 1})


def make_the_report_look_fresh(store):
    edit_text(store.folder("report") / "report.html", r"newest row [\d-]+", f"newest row {store.job().data_date}")


def show_a_stop_as_a_push(store):
    edit_text(store.stored.root / "history.html", ">stopped<", ">pushed<")


def call_new_data_unchanged(store):
    run_id = store.job(UNCHANGED_NIGHT).run_id
    store.checker.inputs[run_id] = replace(store.checker.inputs[run_id], window=store.soak.project.files)


def release_from_no_new_rows(store):
    window = store.checker.inputs[store.entry["run_id"]].window
    previous = store.entry["version"] - 1
    known = store.checker.releases[previous]
    store.checker.releases[previous] = replace(known, inputs=replace(known.inputs, window=window))


def record_another_seed(store):
    edit_json(store.release / "manifest.json", lambda manifest: manifest["lineage"]["spec"]["train"].update(seed=7))


def record_another_source(store):
    edit_json(store.release / "manifest.json", lambda manifest: manifest["lineage"]["sources"][0].update(digest="0"))


def make_the_card_look_fresh(store):
    edit_text(store.release / "model_card.md", r"ends on [\d-]+", f"ends on {store.job().data_date}")


def flatter_the_model_on_its_card(store):
    edit_text(store.release / "model_card.md", r"(\| log_loss \| \S+ \|) \S+", r"\1 0.01")


def belittle_the_previous_release_on_the_card(store):
    edit_text(store.release / "model_card.md", r"(\| log_loss \| \S+ \| \S+ \|) \S+", r"\1 0.99")


def name_another_release_on_the_card(store):
    edit_text(store.release / "model_card.md", r"\(release \d+\)", f"(release {store.entry['version']})")


# Each entry has a way of tampering, the promise that it breaks, and words from the check that must notice it.
TAMPERINGS = [
    (read_tomorrow, Promise.NO_FUTURE, "It read"),
    (name_tomorrow_in_an_error, Promise.NO_FUTURE, "Its error names the days"),
    (train_on_test_rows, Promise.NO_LEAK, "in two splits"),
    (score_other_inputs, Promise.NO_SKEW, "other answers than were scored"),
    (preprocess_as_the_previous_release, Promise.NO_SKEW, "centred on other rows"),
    (ship_another_file, Promise.AS_SCORED, "is another file"),
    (reverse_the_classes, Promise.AS_SCORED, "It loses"),
    (release_older_data, Promise.NEVER_BACKWARDS, "a later data date"),
    (skip_the_previous_release, Promise.NEVER_BACKWARDS, "says that it replaced 1"),
    (prune_the_anchor, Promise.NEVER_BACKWARDS, "has been pruned"),
    (withdraw_without_serving, Promise.NEVER_BACKWARDS, "is not release"),
    (lose_a_file, Promise.WHOLE_OR_ABSENT, "missing or changed"),
    (copy_damage_into_the_release, Promise.WHOLE_OR_ABSENT, "manifest.json are missing or changed"),
    (release_again, Promise.REPEATABLE, "Released twice"),
    (release_again, Promise.REPEATABLE, "The repeat"),
    (forget_skipped_rows, Promise.NO_SILENT_LOSS, "Flawed or listed"),
    (hide_the_cut, Promise.NO_SILENT_LOSS, "is cut short"),
    (reject_without_a_reason, Promise.REASON_GIVEN, "It is rejected"),
    (stop_for_a_wrong_reason, Promise.REASON_GIVEN, "does not name the true cause"),
    (drop_the_format_version, Promise.READABLE, "has no format_version"),
    (reverse_the_classes, Promise.APP_WORKS, "have become"),
    (give_the_data_date_as_the_newest_row, Promise.TRUTHFUL, "gives newest_row"),
    (name_another_baseline, Promise.TRUTHFUL, "baseline is 1"),
    (name_another_release, Promise.TRUTHFUL, "its result names 1"),
    (make_the_report_look_fresh, Promise.TRUTHFUL, "wrong date for the newest row"),
    (show_a_stop_as_a_push, Promise.TRUTHFUL, "The history page"),
    (call_new_data_unchanged, Promise.TRUTHFUL, "says that nothing has changed"),
    (release_from_no_new_rows, Promise.TRUTHFUL, "no new or changed data"),
    (record_another_seed, Promise.TRUTHFUL, "settings that the run did not use"),
    (record_another_source, Promise.TRUTHFUL, "other source files"),
    (make_the_card_look_fresh, Promise.TRUTHFUL, "that its data ends"),
    (flatter_the_model_on_its_card, Promise.TRUTHFUL, "0.01 for model.tflite"),
    (belittle_the_previous_release_on_the_card, Promise.TRUTHFUL, "0.99 for the baseline"),
    (name_another_release_on_the_card, Promise.TRUTHFUL, "was not the run's baseline"),
    (push_despite_the_rename, Promise.NOTHING_WRONG_SHIPS, "despite a renamed class"),
    (damage_the_training_records, Promise.NOTHING_WRONG_SHIPS, "a damaged ingest artifact"),
    (add_the_cut_label_as_a_class, Promise.NOTHING_WRONG_SHIPS, "not those of the data"),
    (fail_without_a_cause, Promise.NO_CRASH, "failed:"),
]


def test_no_check_objects_to_an_intact_store(store):
    assert store.failures() == []


@pytest.mark.parametrize(("tamper", "promise", "words"), TAMPERINGS, ids=[case[0].__name__ for case in TAMPERINGS])
def test_a_check_notices_tampering(store, tamper, promise, words):
    tamper(store)
    noticed = [failure for failure in store.failures() if "could not be checked" not in failure.what]
    assert any(failure.promise == promise and words in failure.what for failure in noticed), noticed
