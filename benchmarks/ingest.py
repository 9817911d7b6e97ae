"""Ingest: against one tf.train.Example for each row, as the rows grow, and for one more day."""

import csv
import shutil
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from benchmarks.datasets import generated, write_table
from benchmarks.harness import Measured, run_command, scratch, show


def row_by_row(source: Path, target: Path) -> float:
    """Seconds for TensorFlow's own way, told the types, without statistics, splits or its import."""
    import tensorflow as tf

    def feature(name: str, cell: str) -> tf.train.Feature:
        if name[0] == "f":
            return tf.train.Feature(float_list=tf.train.FloatList(value=[float(cell)]))
        if name[0] == "i":
            return tf.train.Feature(int64_list=tf.train.Int64List(value=[int(cell)]))
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[cell.encode()]))

    started = time.perf_counter()
    with source.open(newline="") as file, tf.io.TFRecordWriter(str(target)) as writer:
        for row in csv.DictReader(file):
            features = tf.train.Features(feature={name: feature(name, cell) for name, cell in row.items() if cell})
            writer.write(tf.train.Example(features=features).SerializeToString())
    return time.perf_counter() - started


def ingest(folder: Path, source: str, day: date = date(2025, 1, 1), fresh: bool = True) -> tuple[float, Measured]:
    if fresh:
        shutil.rmtree(folder / "store", ignore_errors=True)
    measured = run_command(folder, generated("table", source), "--until", "ingest", "--date", str(day))
    return measured.result["stages"]["ingest"]["seconds"], measured


def measurements(folder: Path) -> Iterator[tuple]:
    write_table(folder / "1m.csv", 1_000_000)
    million, measured = ingest(folder, "1m.csv")
    yield "1 million rows", million, measured.peak_gb, f"{1e6 / million:,.0f} rows a second"
    theirs = row_by_row(folder / "1m.csv", folder / "1m.tfrecord")
    yield "the same, one tf.train.Example for each row", theirs, "", f"{theirs / million:.1f} times as long"

    write_table(folder / "10m.csv", 10_000_000)
    seconds, measured = ingest(folder, "10m.csv")
    yield "10 million rows", seconds, measured.peak_gb, f"{seconds / million:.1f} times as long as 1 million"

    days = [date(2024, 1, 1) + timedelta(number) for number in range(91)]
    for seed, day in enumerate(days):
        write_table(folder / "days" / f"{day}.csv", 20_000, seed)
    everything, measured = ingest(folder, "days/{date}.csv", days[-1])
    yield "91 days of 20,000 rows", everything, measured.peak_gb, ""
    ingest(folder, "days/{date}.csv", days[-2])
    seconds, measured = ingest(folder, "days/{date}.csv", days[-1], fresh=False)
    yield "day 91, after the 90 before", seconds, measured.peak_gb, f"{seconds / everything:.2f} of the time"


if __name__ == "__main__":
    with scratch() as folder:
        show(["ingest with statistics", "seconds", "peak GB", ""], measurements(folder))
