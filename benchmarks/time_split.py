"""The default table model beside boosted trees on the week that follows their window: bike_sharing, ten origins."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.harness import examples_of, public_data, run, scratch, show
from benchmarks.tables import trees

DATA_DATES = [date(2011, 4, 10) + timedelta(weeks=9 * number) for number in range(10)]


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    spec, rows = datasets.bike_sharing(data), []
    spec["data"] |= {"date_column": "dteday", "window_days": 60, "split": {"by": "time", "test_days": 7}}
    for day in DATA_DATES:
        result, finished = run(folder, spec, until="export", day=day)
        rows.append(((result.metrics.tflite or result.metrics.candidate)["rmse"], trees(examples_of(finished))["rmse"]))
        yield day, *rows[-1]
    yield "mean", *np.mean(rows, axis=0).tolist()


if __name__ == "__main__":
    with scratch() as folder:
        show(["data date", "RMSE of Nighttrain", "RMSE of boosted trees"], measurements(public_data(), folder))
