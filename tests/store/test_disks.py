"""Disks without hard links, read-only ones and full ones."""

import errno
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

from nighttrain.training.data.blocks import Blocks
from nighttrain.worker import stop_workers
from tests.project import text


def failing_with(number, *filename):
    def fail(*arguments, **options):
        raise OSError(number, os.strerror(number), *filename)

    return fail


def test_a_store_without_hard_links_is_refused_with_that_reason(project, monkeypatch):
    project.customers()
    monkeypatch.setattr(os, "link", failing_with(errno.EPERM))
    assert "file system without hard links" in text(project.run("--until", "ingest", status=2))


def test_what_is_fetched_or_served_from_a_read_only_release_can_be_replaced(released):
    released.write_spec(push={"serving_dir": "serving"})
    folder = released.history.current.folder
    paths = [folder, *folder.rglob("*")]
    try:
        for path in paths:
            path.chmod(0o555)
        assert released("fetch", "--output", released.folder / "fetched").status == 0
        assert released.run()["outcome"] == "unchanged"
    finally:
        for path in paths:
            path.chmod(0o755)
    copies = [*released.folder.glob("fetched/**/*"), *released.folder.glob("serving/**/*")]
    assert {path.name for path in copies} > {"model.tflite", "release.txt"}
    assert all(path.stat().st_mode & stat.S_IWUSR for path in copies)


def test_a_full_temporary_folder_is_not_blamed_on_the_store(project, monkeypatch):
    project.customers()
    stop_workers()
    monkeypatch.setattr(tempfile, "TemporaryFile", failing_with(errno.ENOSPC, f"{tempfile.gettempdir()}/file"))
    reason = text(project.run(status=1))
    assert f"The temporary folder {tempfile.gettempdir()} is full" in reason
    assert ("TMPDIR" in reason, "prune" in reason) == (True, False)


def test_a_full_store_is_not_blamed_on_the_temporary_folder(project, monkeypatch):
    project.customers()
    monkeypatch.setattr(Path, "hardlink_to", failing_with(errno.ENOSPC, f"{project.store.uri()}/file"))
    assert "nighttrain prune" in text(project.run("--until", "ingest", status=1))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_rows_that_do_not_fit_in_the_temporary_folder_name_it(monkeypatch):
    with Path("/dev/full").open("r+b", buffering=0) as full:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda: full)
        with pytest.raises(OSError, match="No space left") as raised:
            Blocks([[np.zeros(100)]], 100, 2)
    assert raised.value.filename == tempfile.gettempdir()
