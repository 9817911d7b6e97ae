"""The default forecaster on public series. The forecasts are those of `nighttrain predict`, from the shipped file.

A model is trained once, on the rows before the first origin. Each forecast gets the history up to its own origin.
Name data sets after the folder to run only those.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nighttrain
from benchmarks.harness import measure, public_data, run_command, scratch, show

M5_KNOWN = ["sell_price", *(f"event_type_{kind}" for kind in ("Cultural", "National", "Religious", "Sporting"))]


def train(folder: Path, name: str, rows: pd.DataFrame, forecast: dict[str, Any]) -> tuple[nighttrain.Pipeline, int]:
    """The first three columns are the series, the time and the label. Return the pipeline, and the run's seconds."""
    series, time, label = rows.columns[:3]
    rows.to_parquet(folder / f"{name}.parquet")
    data = {"source": f"{name}.parquet", "label": label, "date_column": time, "series": series}
    run = run_command(folder, {"name": name, "task": "forecasting", "data": data, "forecast": forecast})
    if run.result["outcome"] != "pushed":
        sys.exit("\n".join(run.result["reasons"]))
    return nighttrain.Pipeline(folder / f"{name}.yaml", store=folder / "store"), round(run.seconds)


def beside(actual: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
    series, time, label = actual.columns[:3]
    forecasts[time] = pd.to_datetime(forecasts[time])
    both = actual.rename(columns={label: "actual"}).merge(forecasts, on=[series, time])
    assert len(both) == len(actual)
    return both


def seasonal_naive(history: pd.DataFrame, future: pd.DataFrame, season: int) -> pd.DataFrame:
    series, _, label = history.columns[:3]
    last_seasons = {name: values.to_numpy()[-season:] for name, values in history.groupby(series)[label]}
    steps = future.groupby(series).cumcount() % season
    return future.assign(naive=[last_seasons[name][step] for name, step in zip(future[series], steps, strict=True)])


def smape(actual: pd.Series, forecast: pd.Series) -> float:
    return float(200 * np.mean((actual - forecast).abs() / (actual.abs() + forecast.abs())))


def coverage(rows: pd.DataFrame) -> float:
    return float(rows["actual"].between(rows["p10"], rows["p90"]).mean())


def m4_hourly(data: Path, folder: Path) -> Iterator[tuple]:
    rows = pd.read_parquet(data / "m4_hourly/m4_hourly.parquet").drop(columns="category")
    is_held_out = rows.groupby("series_id").cumcount(ascending=False) < 48
    history, future = rows[~is_held_out], seasonal_naive(rows[~is_held_out], rows[is_held_out], 24)
    pipeline, seconds = train(folder, "m4_hourly", history, {"horizon": 48})
    ours = beside(future, pipeline.release().predict(history, runtime="tflite"))
    naive = smape(ours["actual"], ours["naive"])
    yield "m4_hourly", "sMAPE", smape(ours["actual"], ours["prediction"]), naive, coverage(ours), seconds

    uv, python, output = Path(sys.executable).with_name("uv"), folder / "peer/bin/python", folder / "peer.parquet"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "peer"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", python, "mlforecast", "lightgbm", "pyarrow"], check=True)
    run = measure([python, Path(__file__).with_name("with_mlforecast.py"), folder / "m4_hourly.parquet", output])
    theirs = beside(future, pd.read_parquet(output))
    yield (
        "the same, by mlforecast",
        "sMAPE",
        smape(theirs["actual"], theirs["prediction"]),
        naive,
        "",
        round(run.seconds),
    )


def daily(folder: Path, name: str, rows: pd.DataFrame, forecast: dict[str, Any], origins: int) -> Iterator[tuple]:
    """The origins lie one horizon apart, and the last forecast ends with the data."""
    _, time, label = rows.columns[:3]
    horizon, scored = pd.Timedelta(days=forecast["horizon"]), []
    days = [rows[time].max() - horizon * back for back in range(origins, 0, -1)]
    pipeline, seconds = train(folder, name, rows[rows[time] <= days[0]], forecast)
    for day in days:
        history, future = rows[rows[time] <= day], rows[(rows[time] > day) & (rows[time] <= day + horizon)]
        given = pd.concat([history, future.drop(columns=label)])
        scored.append(beside(seasonal_naive(history, future, 7), pipeline.release().predict(given, runtime="tflite")))
    both = pd.concat(scored)
    ours, naive = (float((both["actual"] - both[column]).abs().mean()) for column in ("prediction", "naive"))
    yield name, f"MAE, {ours / naive:.3f} of seasonal naive's", ours, naive, coverage(both), seconds


def chicago_stations(data: Path, folder: Path) -> Iterator[tuple]:
    rows = pd.read_csv(data / "chicago_stations/riders.csv", parse_dates=["date"])[["station", "date", "riders"]]
    return daily(folder, "chicago_stations", rows, {"horizon": 14}, origins=6)


def m5_sample(data: Path, folder: Path) -> Iterator[tuple]:
    rows = pd.read_csv(data / "m5_sample/sales.csv", parse_dates=["ds"])
    return daily(folder, "m5_sample", rows, {"horizon": 28, "known": M5_KNOWN}, origins=3)


if __name__ == "__main__":
    chosen = [
        each for each in (chicago_stations, m5_sample, m4_hourly) if each.__name__ in sys.argv or not sys.argv[2:]
    ]
    with scratch() as folder:
        header = ["data", "metric", "score", "seasonal naive", "coverage", "seconds"]
        show(header, (row for benchmark in chosen for row in benchmark(public_data(), folder)))
