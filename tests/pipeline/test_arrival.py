from datetime import date

import pytest

from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.ingest.sources.arrival import awaited, has_arrived


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"source": "in/{date}/*.csv"}, "in/2024-03-01/*.csv"),
        ({"source": "in/{date}.csv", "label_delay_days": 1}, "in/2024-02-29.csv"),
        ({"source": "in/{date}/*.csv", "ready_file": "_SUCCESS"}, "in/2024-03-01/_SUCCESS"),
        ({"source": "in/day={date:%Y.%m.%d}", "ready_file": "_SUCCESS"}, "in/day=2024.03.01/_SUCCESS"),
        ({"source": "in/{date}.csv", "ready_file": "{date}.done"}, "in/2024-03-01.done"),
        ({"source": "data.csv", "ready_file": "flags/{date}"}, "flags/2024-03-01"),
    ],
)
def test_a_run_waits_for_its_last_day_or_for_the_ready_file_beside_it(project, data, expected):
    project.write_spec(data | {"wait_hours": 1})
    assert awaited(project.spec, date(2024, 3, 1)) == str(project.folder / expected)


def test_a_folder_that_is_only_being_written_has_not_arrived(project, gcs):
    def arrived(place):
        folder = has_arrived(f"{place}/day", False, DEFAULT_ACCESS)
        return folder, has_arrived(f"{place}/day/_SUCCESS", True, DEFAULT_ACCESS)

    bucket = gcs.new_bucket()
    for place, put in (
        (str(project.folder), project.write),
        (bucket, lambda name, text: gcs.put(f"{bucket}/{name}", text)),
    ):
        put("day/_temporary/part.csv", "")
        assert arrived(place) == (False, False)
        put("day/part.csv", "")
        put("day/_SUCCESS", "")
        assert arrived(place) == (True, True)
