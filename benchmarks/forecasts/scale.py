"""Time and memory of a whole run on many daily series of two years, and how often the gate is right about forecasts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import run_command, scratch, show
from tests.forecasts.simulation import share_that_passes

DAYS, TRIALS = 730, 1000


def sales(series: int) -> pd.DataFrame:
    random, days = np.random.default_rng(0), pd.date_range(end="2024-12-31", periods=DAYS)
    weeks = random.lognormal(2, 1, (series, 1)) * random.lognormal(0, 0.3, (series, 7))
    means = weeks[:, days.day_of_week] * np.exp(random.normal(0, 0.02, (series, DAYS)).cumsum(axis=1))
    items = np.repeat([f"item {number}" for number in range(series)], DAYS)
    return pd.DataFrame({"item": items, "day": np.tile(days, series), "sold": random.poisson(means).ravel()})


def runs() -> Iterator[tuple]:
    data = {"source": "sales.parquet", "label": "sold", "date_column": "day", "series": "item"}
    for series in (1000, 10_000):
        with scratch() as folder:
            sales(series).to_parquet(folder / "sales.parquet")
            run = run_command(
                folder, {"name": "sales", "task": "forecasting", "data": data, "forecast": {"horizon": 28}}
            )
        yield series, run.result["outcome"], run.seconds, run.peak_gb


def verdicts(random: np.random.Generator) -> Iterator[tuple[str, float]]:
    yield "equal", share_that_passes(random, TRIALS)
    yield "equal, if the errors were taken for independent", share_that_passes(random, TRIALS, independent=True)
    yield "35% worse", share_that_passes(random, TRIALS, own_error=1)
    yield "equal, with intervals half as wide", share_that_passes(random, TRIALS, width=0.5)


if __name__ == "__main__":
    show(["candidates that are truly", "share that passes"], verdicts(np.random.default_rng(0)))
    show(["series", "outcome", "seconds", "peak GB"], runs())
