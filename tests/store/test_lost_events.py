"""A log that has lost or changed entries is noticed by the evidence that remains, or repaired from it."""

import pytest

from nighttrain.releases.promotion import promote
from tests.releases.proposals import propose
from tests.store.damage import delete, flip_a_bit, keys, overwrite

DAY = ("--date", "2024-03-01")


def assert_every_command_stops(project, advice):
    before = project.store.sizes("")
    for call in [
        ("run", *DAY, "--force"),
        ("releases",),
        ("predict", project.folder / "data.csv", "--output", project.folder / "out.csv"),
        ("fetch", "--output", project.folder / "fetched"),
        ("rollback",),
        ("prune", "--keep", 0),
    ]:
        said = project(*call)
        assert (said.status, advice in said.err) == (1, True), (call, said.err)
    assert project.store.sizes("") == before


@pytest.mark.parametrize("lost", ["000003.json", "000002.json", "*"])
def test_a_log_that_has_lost_events_stops_every_command_until_its_copy_is_put_back(stored, gcs, lost):
    promote(stored.store, propose(stored.store, "second", 100))
    assert stored("rollback").status == 0
    before = stored("releases", "--json").json
    delete(stored, gcs, f"releases/log/{lost}")
    assert_every_command_stops(stored, f"Copy the files of {stored.store.uri('release-log-copy')} into")
    for key in keys(stored, "release-log-copy/*"):
        stored.store.replace(key.replace("release-log-copy", "releases/log"), stored.store.read(key))
    assert stored("releases", "--json").json == before


@pytest.mark.parametrize(
    ("damaged", "intact"), [("releases/log", "release-log-copy"), ("release-log-copy", "releases/log")]
)
def test_a_flipped_bit_in_an_event_or_its_copy_stops_every_command_and_the_intact_file_is_named(
    released, damaged, intact
):
    store, damaged, intact = released.store, f"{damaged}/000001.json", f"{intact}/000001.json"
    overwrite(released, damaged, store.read(damaged).replace(b'"2024-03-01"', b'"2024-03-03"'))
    assert_every_command_stops(released, f"Copy {store.uri(intact)}, which agrees with the release's manifest")
    store.replace(damaged, store.read(intact))
    assert released("releases").status == 0


def test_a_flipped_bit_in_a_rollback_does_not_bring_the_withdrawn_release_back(released):
    promote(released.store, propose(released.store, "second", 100))
    assert released("rollback").status == 0
    flip_a_bit(released, "releases/log/000003.json")
    assert_every_command_stops(released, "000003.json differs from its copy")


def test_without_the_copy_a_lost_release_is_known_by_its_folder_and_its_run(stored):
    folder = stored.history.current.entry.key
    stored.store.delete("release-log-copy")
    stored.store.delete("releases/log")
    assert_every_command_stops(stored, f"out of the store: {stored.store.uri(folder)}")
    stored.store.delete(folder)
    assert stored.run(*DAY)["outcome"] == "pushed"


def test_a_run_copies_the_events_of_a_store_that_has_no_copy(released):
    released.store.delete("release-log-copy")
    released.run(*DAY, "--until", "ingest")
    assert released.store.read("release-log-copy/000001.json") == released.store.read("releases/log/000001.json")


def test_a_deleted_night_and_a_damaged_record_do_not_stop_later_runs(stored, gcs):
    first, second = (stored.run(*DAY, "--until", "ingest")["run_id"] for _ in range(2))
    delete(stored, gcs, "nights/000001.json")
    overwrite(stored, "nights/000002.json", b"{")
    overwrite(stored, f"runs/{first}/run.json", b"{")
    assert stored.run(*DAY)["outcome"] == "unchanged"
    page = stored.store.read("history.html").decode()
    assert ("Pushed release 1" in page, second in page) == (True, True)
    assert stored("prune").status == 0
