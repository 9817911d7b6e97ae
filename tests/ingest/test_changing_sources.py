"""A source that is rewritten while ingest reads it."""

import os

import pytest

from nighttrain import progress
from nighttrain.errors import NighttrainError
from tests.project import customers


def rows_read(examples):
    return sum(examples.summary.rows.values())


def once_at(moment, action):
    """Act when ingest first reports progress on that work."""
    waiting = [action]

    def listener(update):
        if update.what.startswith(moment) and waiting:
            waiting.pop()()

    return progress.shown_by(listener)


@pytest.mark.parametrize("moment", ["Counting the rows of days/2024-03-01", "Counting the rows of days/2024-03-02"])
def test_a_file_that_is_cut_during_ingest_is_never_stored_under_the_whole_files_checksum(project, moment):
    for day in (1, 2):
        path = project.write(f"days/2024-03-0{day}.csv", customers(400, seed=day))
    project.write_spec({"source": "days/{date}.csv"})
    whole = path.read_bytes()
    cut = once_at(moment, lambda: path.write_bytes(whole[: len(whole) // 4]))
    with cut, pytest.raises(NighttrainError, match=r"days/2024-03-02\.csv changed while it was being read"):
        project.ingest("2024-03-02")
    path.write_bytes(whole)
    assert rows_read(project.ingest("2024-03-02")) == 800


def test_a_rewrite_that_keeps_the_size_and_the_time_is_seen_and_a_new_link_is_not(project):
    project.customers()
    path = project.folder / "data.csv"
    before = path.stat()

    def rewrite():
        path.write_bytes(path.read_bytes().replace(b"basic", b"BASIC"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with once_at("Counting the rows", rewrite), pytest.raises(NighttrainError, match="changed while it was being read"):
        project.ingest()
    with once_at("Counting the rows", lambda: (project.folder / "backup").hardlink_to(path)):
        assert rows_read(project.ingest()) == 1500


def test_an_image_that_is_replaced_during_ingest_is_seen(project):
    project.pictures(each=10)
    first, second = sorted((project.folder / "photos/down").iterdir())[:2]
    replace = once_at("Counting the rows", lambda: first.write_bytes(second.read_bytes()))
    with replace, pytest.raises(NighttrainError, match="photos/down changed"):
        project.ingest()
