"""What ingest stores follows the new rows, and not the number of files or of earlier days."""

import io
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nighttrain.errors import DataError
from nighttrain.ingest.examples import ExamplesSummary, shards
from nighttrain.ingest.partitions import small_files
from nighttrain.ingest.selection import Selection
from nighttrain.pipeline.run import Run
from nighttrain.releases.repeats import _has_no_new_data
from nighttrain.store import open_artifact
from nighttrain.store.artifacts import DamagedArtifact
from tests.project import Project, customers, rows_in
from tests.store.damage import flip_a_bit, keys

DAYS = [date(2024, 2, 21) + timedelta(number) for number in range(10)]


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(small_files, "_USUAL_FILES_IN_GROUP", 8)
    monkeypatch.setattr(small_files, "_FEWEST_UNDATED", 10)


def added_by_ingest(project, day=DAYS[-1]):
    """Return the size of each object that ingest adds to the store."""
    before = project.store.sizes("")
    project.ingest(day)
    return {key: size for key, size in project.store.sizes("").items() if key not in before}


def write_parts(project, rows, folder="parts", **data):
    for first in range(0, len(rows), 10):
        project.write(f"{folder}/{first // 10:03d}.csv", rows[first : first + 10])
    project.write_spec({"source": "parts"} | data)


def test_many_small_files_give_the_records_of_one_file_and_a_new_one_rewrites_only_its_group(project):
    rows = customers(1500)
    project.write("data.csv", rows)
    project.write_spec()
    whole = project.ingest()
    write_parts(project, rows)
    examples = project.ingest()
    assert rows_in(examples) == rows_in(whole)
    assert len(examples.summary.origins) < 10
    project.write("parts/100-late.csv", customers(10, seed=1))
    assert len([key for key in added_by_ingest(project) if "/partition/" in key and "commit" in key]) == 1


def test_a_skipped_row_and_an_empty_file_of_a_group_are_named(project, small_groups):
    rows = customers(300).astype({"spend": object})
    rows.loc[123, "spend"] = "oops"
    write_parts(project, rows)
    project.write("parts/005-none.csv", rows[:0])
    project.write("parts/020.csv", rows[200:210].to_csv(index=False) + "1,2,3,4,5,6\n")
    examples = project.ingest()
    first, second = (examples.folder / "skipped.txt").read_text().splitlines()
    assert first.startswith('parts/012.csv, line 5, column "spend"')
    assert second.startswith("parts/020.csv, line 12")
    assert any("parts/005-none.csv" in warning for warning in examples.summary.warnings)


@pytest.mark.parametrize(
    "odd_form",
    [
        lambda rows: rows.to_csv(index=False, sep=";", decimal=","),
        lambda rows: rows.to_csv(index=False, decimal=","),
        lambda rows: rows.assign(since="02/13/2020").to_csv(index=False),
        lambda rows: rows[rows.columns[::-1]].to_csv(index=False),
        lambda rows: rows.rename(columns=str.upper).to_csv(index=False),
        lambda rows: rows.to_json(orient="records", lines=True),
    ],
)
def test_an_odd_file_among_small_ones_is_read_as_it_would_be_alone(project, small_groups, odd_form):
    rows = customers(120).assign(since="13/02/2020")
    write_parts(project, rows)
    expected = rows_in(project.ingest())
    project.write("parts/007.csv", odd_form(rows[70:80]))
    assert rows_in(project.ingest()) == expected


def test_a_small_file_that_lacks_a_column_is_named(project, small_groups):
    write_parts(project, customers(120))
    project.write("parts/007.csv", customers(10).drop(columns="age"))
    with pytest.raises(DataError, match=r'^parts/007\.csv: expected the column "age"'):
        project.ingest()


def test_the_small_files_of_a_day_are_grouped_and_days_stay_apart(project):
    for seed, day in enumerate(DAYS[-2:]):
        write_parts(project, customers(80, seed), f"parts/{day}", source="parts/{date}")
    origins = project.ingest().summary.origins
    assert len(origins) < 4
    assert all(origin.first_day == origin.last_day for origin in origins)


def test_later_rows_do_not_affect_the_groups_of_files_with_a_date_column(project, small_groups):
    rows = customers(400).assign(day=np.random.default_rng(0).choice(DAYS, 400))
    write_parts(project, rows, date_column="day", window_days=6)
    before = project.ingest(DAYS[-2])
    assert len(before.summary.origins) < 15
    assert len(rows_in(before)) == rows["day"].between(DAYS[-7], DAYS[-2]).sum()
    later = customers(3000, seed=1).assign(day=DAYS[-1], spend="text")
    project.write("parts/003.csv", pd.concat([rows[30:40], later]))
    for number in range(20):
        project.write(f"parts/{number:03d}-later.csv", later[:5].drop(columns="age"))
    after = project.ingest(DAYS[-2])
    assert after.digest("train/", "validation/", "test/") == before.digest("train/", "validation/", "test/")
    provenance = {"origins", "made_from"}
    assert after.summary.model_dump(exclude=provenance) == before.summary.model_dump(exclude=provenance)


def test_a_feed_that_has_stopped_is_noticed_while_its_files_leave_their_group(project):
    write_parts(project, customers(400).assign(day=np.repeat(DAYS, 40)), date_column="day", window_days=5)
    earlier, later = (project.ingest(day).summary.origins for day in ("2024-03-01", "2024-03-02"))
    assert any(origin.files for origin in earlier)
    assert _has_no_new_data(earlier, later, first_day=DAYS[-4])
    assert not _has_no_new_data(project.ingest("2024-02-29").summary.origins, later, first_day=DAYS[-4])


@pytest.fixture(params=["disk", "bucket"])
def anywhere(request, project):
    return project if request.param == "disk" else Project(project.folder, request.getfixturevalue("gcs").new_bucket())


def test_a_new_day_adds_as_many_objects_after_many_days_as_after_a_few(anywhere, monkeypatch):
    monkeypatch.setattr("nighttrain.ingest.partitions.merge._MOST_COPIED_FILES", 6)  # This is a day's worth.
    for seed, day in enumerate(DAYS):
        anywhere.write(f"days/{day}.csv", customers(100, seed))
    anywhere.write_spec({"source": "days/{date}.csv"})
    anywhere.ingest(DAYS[0])
    early = added_by_ingest(anywhere, DAYS[1])
    anywhere.ingest(DAYS[-2])
    assert len(added_by_ingest(anywhere, DAYS[-1])) == len(early)


def test_another_machine_gets_the_records_of_some_days_without_listing_the_bucket(project, gcs, tmp_path, monkeypatch):
    project = Project(project.folder, gcs.new_bucket())
    for seed, day in enumerate(DAYS[-3:]):
        project.write(f"days/{day}.csv", customers(100, seed))
    project.write_spec({"source": "days/{date}.csv"})
    key = project.ingest().key
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another cache"))
    examples = open_artifact(project.store, key, ExamplesSummary)
    listings, downloads = gcs.count("list"), gcs.count("download")
    selection = Selection.of_days(examples, DAYS[-2], DAYS[-2], most_rows=1000)
    assert len(selection.table(examples.summary.columns.columns)) == 100
    assert selection.source_of(99) == f"days/{DAYS[-2]}.csv"
    assert (gcs.count("list") - listings, gcs.count("download") - downloads) == (0, 6)
    del gcs.buckets[project.store.bucket][f"churn/{examples.key_of('train/00000-00000.tfrecord')}"]
    with pytest.raises(DamagedArtifact, match="is missing"):
        shards(examples, "train")
    assert len(rows_in(project.ingest())) == 300


def write_photos(project, numbers, layout="folders"):
    """Write photos of about 190 kB, and return the size of the last."""
    for number in numbers:
        content = io.BytesIO()
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (250, 250, 3), np.uint8)).save(content, "PNG")
        project.write(f"photos/{('cat', 'dog')[number % 2]}/{number:03d}.png", content.getvalue())
    paths = sorted(path.relative_to(project.folder) for path in project.folder.glob("photos/*/*"))
    project.write("data.csv", pd.DataFrame({"file": paths, "left": [path.parent.name for path in paths]}))
    data = {"source": "photos", "label": None} if layout == "folders" else {}
    project.write_spec(data | {"split": {"test": 0.3}})
    return len(content.getvalue())


@pytest.mark.parametrize("layout", ["folders", "table"])
def test_a_new_photo_is_stored_alone_and_the_records_are_those_of_a_new_store(project, tmp_path, layout):
    write_photos(project, [*range(6), *range(7, 14)], layout)
    project.ingest()
    size = write_photos(project, [6], layout)
    assert size < sum(added_by_ingest(project).values()) < 2 * size
    examples, fresh = project.ingest(), Project(project.folder, str(tmp_path / "new store")).ingest()
    assert examples.digest("train/", "validation/", "test/") == fresh.digest("train/", "validation/", "test/")
    photos = {path.read_bytes() for path in project.folder.glob("photos/*/*")}
    assert sorted(row["image"] for row in rows_in(examples)) == sorted(photos)


def test_a_shared_shard_that_is_damaged_or_lost_is_written_again(project):
    write_photos(project, range(10))
    expected = rows_in(project.ingest())
    key = project.ingest().key_of("train/00000-00000.tfrecord")
    flip_a_bit(project, key)
    with pytest.raises(DamagedArtifact, match="differs from its checksum"):
        rows_in(project.ingest())
    assert rows_in(project.ingest()) == expected
    shards(project.ingest(), "test")[0].unlink()
    assert rows_in(project.ingest()) == expected


def test_prune_keeps_the_shards_that_a_run_refers_to_and_deletes_the_others(project):
    write_photos(project, range(10))
    project.ingest()
    (project.folder / "photos/cat/004.png").unlink()
    run = Run.start("churn", project.store, DAYS[-1])
    examples = open_artifact(project.store, run.execute(project.spec, "ingest").result.key, ExamplesSummary)
    assert project("prune").status == 0
    assert len(keys(project, "artifacts/shard/*/commit-*")) == len(rows_in(examples)) == 9
    assert project.ingest().cached
