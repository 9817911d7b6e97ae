"""What only a bucket can do to us."""

import os
import time
from datetime import date, timedelta

import pytest

from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.errors import SpecError
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.discovery import find_sources
from nighttrain.spec.dates import window
from nighttrain.store import cache, open_folder
from tests.project import Project, command, customers, text


@pytest.fixture
def bucket(gcs):
    return open_folder(gcs.new_bucket())


def test_a_create_whose_reply_is_lost_has_still_won_and_an_equal_one_after_it_has_not(bucket, gcs):
    gcs.fail("upload", "lost")
    assert (bucket.create("key", b"same"), gcs.count("upload")) == (True, 2)
    assert bucket.create("key", b"same") is False


def test_passing_faults_garbled_bytes_and_the_limit_on_one_name_are_outlasted(bucket, gcs):
    gcs.seconds_between_writes = 0.3
    faults = [gcs.fail("upload", 503, 2), gcs.fail("list", 429), gcs.fail("download", "garbled", 2)]
    bucket.replace("a/key", b"first")
    bucket.replace("a/key", b"second")
    assert (bucket.fetch("a") / "key").read_bytes() == b"second"
    faults.append(gcs.fail("download", "garbled"))
    assert bucket.read("a/key") == b"second"
    assert [fault.times for fault in faults] == [0] * 4


def test_a_refusal_names_the_place_and_the_role_and_is_not_retried(bucket, gcs):
    gcs.fail("upload", 403, 5)
    with pytest.raises(SpecError, match=rf"Could not write {bucket.uri('key')}: .*\(403\).*roles/storage.objectUser"):
        bucket.create("key", b"")
    assert gcs.count("upload") == 1
    with pytest.raises(SpecError, match="bucket does not exist"):
        open_folder("gs://no-such-bucket").children("")


def test_only_what_has_changed_is_downloaded_again_and_what_is_gone_is_gone(bucket, gcs):
    for name in ("same", "changed", "gone/file", "../outside", "folder/"):
        gcs.put(f"{bucket.uri('a')}/{name}", name)
    folder = bucket.fetch("a")
    assert cache.files(folder.parent) == {"a/same", "a/changed", "a/gone/file"}
    gcs.put(bucket.uri("a/changed"), "CHANGED")
    del gcs.buckets[bucket.bucket]["a/gone/file"]
    assert (cache.files(bucket.fetch("a")), gcs.count("download")) == ({"same", "changed"}, 4)


def test_copies_that_were_not_used_for_a_week_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    project = Project(tmp_path / "nighttrain/buckets")
    os.utime(project.write("b/old", ""), (time.time() - 8 * 86_400,) * 2)
    project.write("b/new", "")
    assert cache.files(cache.folder()) == {"b/new"}


def test_days_in_a_bucket_give_the_same_records_as_on_a_disk_and_other_days_are_not_downloaded(project, bucket, gcs):
    for day in range(1, 6):
        path = project.write(name := f"in/2024/03/{day:02d}/part-0.csv", customers(100, day))
        gcs.put(bucket.uri(name), path.read_bytes())
        gcs.put(bucket.uri(name.replace("part-0.csv", "_SUCCESS")), "")
    project.write_spec({"source": "in/{date:%Y/%m/%d}/*.csv", "window_days": 2})
    local = project.ingest("2024-03-04")
    project.write_spec({"source": bucket.uri("in/{date:%Y/%m/%d}/*.csv"), "window_days": 2, "ready_file": "_SUCCESS"})
    remote = project.ingest("2024-03-04")
    assert remote.digest("train/", "test/") == local.digest("train/", "test/")
    assert [origin.name for origin in remote.summary.origins] == [
        bucket.uri(f"in/2024/03/0{d}/part-0.csv") for d in (3, 4)
    ]
    assert gcs.count("download") == 2
    assert project.run("--date", "2024-03-05", "--until", "ingest")["outcome"] == "partial"
    assert "06/_SUCCESS, and it is not there" in text(project.run("--date", "2024-03-06", status=3))


def test_a_file_or_a_folder_of_images_in_a_bucket_is_a_source_and_a_wrong_name_is_said_as_it_was_given(
    project, bucket, gcs
):
    project.pictures(each=10)
    for path in project.folder.glob("photos/*/*"):
        gcs.put(bucket.uri(str(path.relative_to(project.folder))), path.read_bytes())
    gcs.put(bucket.uri("photos.csv"), customers(30).to_csv(index=False))
    for source, label, rows in (("photos", None, 20), ("photos.csv", "left", 30)):
        project.write_spec({"source": bucket.uri(source), "label": label})
        assert command("preview", project.spec_path, "--json").json["row_count"] == rows
    project.write_spec({"source": bucket.uri("nothing.csv")})
    assert f"there is nothing at {bucket.uri('nothing.csv')}." in text(project.run(status=3))


@pytest.mark.parametrize("mark", ["%Y-%m-%d", "%Y/%m/%d", "%d%m%y"])
def test_a_window_over_the_new_year_finds_its_days_in_a_bucket_without_listing_all_the_past(project, gcs, mark):
    bucket, days = gcs.new_bucket(), [date(2024, 1, 1) + timedelta(offset) for offset in range(-300, 5)]
    for day in days:
        gcs.put(f"{bucket}/rides/{day:{mark}}/a.csv", "x,left\n1,2\n")
    project.write_spec({"source": f"{bucket}/rides/{{date:{mark}}}/*.csv", "window_days": 4})
    settings = IngestSettings.of(project.spec, DEFAULT_ACCESS)
    assert [found.day for found in find_sources(settings, window(project.spec, days[301]), None)] == days[298:302]
    assert gcs.count("list") < len(days) / gcs.page_size / 2
