"""What ingest costs for many small files, for one new photo, and for one new day after two years of them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.harness import run_command, scratch, show

FIRST_DAY = date(2023, 1, 1)


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    bytes: int
    entries: int
    """The files and folders that the run added to the store."""


def ingest(folder: Path, data: dict[str, str], day: date = FIRST_DAY) -> Cost:
    """Run the command as far as ingest. A file counts in full under each of its names, as it would on a bucket."""
    before = set(folder.glob("store/**/*"))
    spec = {"name": "cost", "task": "classification", "data": data}
    measured = run_command(folder, spec, "--until", "ingest", "--date", str(day))
    added = set(folder.glob("store/**/*")) - before
    return Cost(measured.cpu_seconds, sum(path.stat().st_size for path in added if path.is_file()), len(added))


def write_orders(path: Path, rows: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    orders = pd.DataFrame(
        {
            "amount": random.uniform(5, 900, rows).round(2),
            "weight": random.uniform(0, 30, rows).round(2),
            "items": random.integers(1, 20, rows),
            "plan": random.choice(["basic", "plus", "pro"], rows),
            "returned": random.choice(["yes", "no"], rows),
        }
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    orders.to_csv(path, index=False)


def write_photo(path: Path, seed: int) -> int:
    """Write a JPEG of noise, and return its size."""
    content = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (1200, 1600, 3), np.uint8)
    Image.fromarray(pixels).save(content, "JPEG", quality=90)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.write_bytes(content.getvalue())


def row(what: str, cost: Cost, remark: str = "") -> tuple:
    return what, round(cost.cpu_seconds, 1), round(cost.bytes / 1e6, 2), cost.entries, remark


def small_files(folder: Path) -> Iterator[tuple]:
    for number in range(5000):
        write_orders(folder / f"parts/part-{number:05d}.csv", 10, number)
    size = sum(path.stat().st_size for path in folder.glob("parts/*"))
    data = {"source": "parts", "label": "returned"}
    yield row("5,000 CSV files of ten rows", ingest(folder, data), f"the files have {size / 1e6:.1f} MB")
    write_orders(folder / "parts/part-02500-late.csv", 10, 5000)
    yield row("one more file among them", ingest(folder, data))


def one_new_photo(folder: Path) -> Iterator[tuple]:
    for number in range(60):
        write_photo(folder / f"photos/{('cat', 'dog')[number % 2]}/{number:03d}.jpg", number)
    yield row("two classes of 30 photos", ingest(folder, {"source": "photos"}))
    size = write_photo(folder / "photos/cat/031.jpg", 60)
    cost = ingest(folder, {"source": "photos"})
    yield row("one more photo", cost, f"{cost.bytes / size:.2f} times its size")


def one_new_day(folder: Path) -> Iterator[tuple]:
    data = {"source": "days/{date}.csv", "label": "returned"}
    days = [FIRST_DAY + timedelta(number) for number in range(731)]
    for seed, day in enumerate(days):
        write_orders(folder / f"days/{day}.csv", 100, 0 if seed in (30, 730) else seed + 1)
    ingest(folder, data, days[29])
    early = ingest(folder, data, days[30])
    yield row("night 31, with 100 new rows", early)
    ingest(folder, data, days[729])
    late = ingest(folder, data, days[730])
    yield row("night 731, with the same new rows", late, f"{late.entries / early.entries:.2f} times the entries")


def measurements(folder: Path) -> Iterator[tuple]:
    yield from small_files(folder / "files")
    yield from one_new_photo(folder / "photos")
    yield from one_new_day(folder / "days")


if __name__ == "__main__":
    with scratch() as folder:
        show(["ingest", "CPU seconds", "MB added", "entries added", ""], measurements(folder))
