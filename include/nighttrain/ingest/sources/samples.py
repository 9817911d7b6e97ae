"""Writing the files that the example specs read, from real data that installed packages ship or by simulation."""

import ast
import csv
import itertools
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image

from nighttrain.errors import SpecError, listing, quote, suggestion
from nighttrain.features.audio.decoding import encode
from nighttrain.features.image.decoding import encode_png

_PAGE_SIZE = 96
_SUBJECTS = {
    "concurrency": ("asyncio/*.py", "concurrent/futures/*.py", "threading.py", "queue.py"),
    "files": ("pathlib.py", "pathlib/*.py", "shutil.py", "tarfile.py", "tempfile.py", "_pyio.py", "os.py"),
    "logging": ("logging/*.py",),
    "mail": ("email/*.py", "mailbox.py", "imaplib.py", "smtplib.py"),
    "numbers": ("_pydecimal.py", "statistics.py", "fractions.py", "random.py", "numbers.py"),
}
_CONTOURS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "rising": np.positive,
    "falling": np.negative,
    "steady": np.zeros_like,
    "warbling": lambda progress: np.sin(9 * progress) / 2,
}
_PRODUCTS = {"rolls": 400, "croissants": 150, "baguettes": 90, "rye bread": 40, "muffins": 25, "tarts": 8, "cakes": 1}
# Each has its steps a second, and how strongly the body bounces and sways.
_GAITS = {"resting": (0.3, 0.1, 0.1), "walking": (1.8, 2.5, 1.0), "stairs": (1.5, 3.0, 2.0), "running": (2.7, 7.0, 2.0)}


def _breast_cancer(path: Path) -> None:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    data.data.assign(diagnosis=data.target_names[data.target]).to_csv(path, index=False)


def _digits(folder: Path) -> None:
    from sklearn.datasets import load_digits

    data = load_digits()
    for index, (image, digit) in enumerate(zip(data.images, data.target, strict=True)):
        path = folder / str(digit) / f"{index:04d}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_png(np.rint(image * 255 / 16).astype(np.uint8)))


def _scattered_digits(folder: Path) -> None:
    """Write pages with up to four of the digits 0 to 2 each, in Pascal VOC's layout. No digit is used twice."""
    from sklearn.datasets import load_digits

    data, random = load_digits(n_class=3), np.random.default_rng(0)
    digits = list(zip(data.images, data.target, strict=True))
    for name in ("JPEGImages", "Annotations"):
        (folder / name).mkdir(parents=True)
    for number in itertools.count():
        if not digits:
            break
        page = Image.fromarray(random.integers(200, 250, (_PAGE_SIZE, _PAGE_SIZE, 3), np.uint8))
        objects = ""
        for quarter in random.permutation(4)[: min(random.integers(5), len(digits))]:
            image, digit = digits.pop()
            size = int(random.integers(_PAGE_SIZE // 4, _PAGE_SIZE // 2))
            left, top = np.array(divmod(quarter, 2)) * _PAGE_SIZE // 2 + random.integers(0, _PAGE_SIZE // 2 - size, 2)
            ink = Image.fromarray(np.rint(image * 255 / 16).astype(np.uint8)).resize((size, size))
            page.paste(tuple(random.integers(0, 120, 3).tolist()), (left, top), ink)
            edges = f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{left + size}</xmax><ymax>{top + size}</ymax>"
            objects += f"  <object><name>{digit}</name><bndbox>{edges}</bndbox></object>\n"
        page.save(folder / "JPEGImages" / f"{number:03d}.jpg", quality=90)
        (folder / "Annotations" / f"{number:03d}.xml").write_text(f"<annotation>\n{objects}</annotation>\n")


def _seattle_weather(path: Path) -> None:
    shutil.copyfile(str(distribution("vega-datasets").locate_file("vega_datasets/_data/seattle-weather.csv")), path)


def _route_text(path: Path) -> None:
    """Write the first paragraph of each docstring in some parts of Python's own library, with the part's subject."""
    library, rows = Path(sysconfig.get_path("stdlib")), {}
    for subject, patterns in _SUBJECTS.items():
        for file in sorted(file for pattern in patterns for file in library.glob(pattern)):
            for node in ast.walk(ast.parse(file.read_bytes())):
                docstring = ast.get_docstring(node) if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
                words = (docstring or "").partition("\n\n")[0].split()
                if len(words) >= 5:
                    rows[" ".join(words)] = subject
    with path.open("w", encoding="utf-8", newline="") as output:
        csv.writer(output).writerows([("text", "subject"), *rows.items()])


def _whistles(folder: Path) -> None:
    """Write synthetic whistles whose pitch rises, falls, stays or warbles. They differ in all else."""
    random, rate = np.random.default_rng(0), 8000
    for name, contour in _CONTOURS.items():
        (folder / name).mkdir(parents=True)
        for number in range(120):
            progress = np.linspace(-1, 1, int(rate * random.uniform(0.25, 0.5)))
            pitch = random.uniform(500, 1800) * 2 ** (random.uniform(0.05, 0.4) * contour(progress))
            tone = np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.sqrt(1 - progress**2)
            samples = random.uniform(0.05, 0.4) * (tone + random.uniform(0.02, 0.4) * random.normal(size=len(tone)))
            (folder / name / f"{number:03d}.wav").write_bytes(encode(samples.clip(-1, 1), rate, subtype="PCM_16"))


def _movements(path: Path) -> None:
    """Write a simulated accelerometer at 50 Hz. Each of 60 people has an own pace, and holds the phone at an angle."""
    random, seconds = np.random.default_rng(0), np.arange(400) / 50
    with path.open("w", newline="") as output:
        writer = csv.writer(output)
        writer.writerow(["person", "seconds", "x", "y", "z", "activity"])
        for person in range(1, 61):
            pace, tilt = random.uniform(0.85, 1.15), random.uniform(0, 0.8)
            down, forward = np.array([[0, np.sin(tilt), np.cos(tilt)], [0, np.cos(tilt), -np.sin(tilt)]])
            for turn, (activity, (hertz, bounce, sway)) in enumerate(_GAITS.items()):
                phase = 2 * np.pi * hertz * pace * seconds[:, None] + random.uniform(0, 7)
                force = (9.81 + bounce * np.sin(phase)) * down + sway * np.sin(phase / 2) * forward
                readings = (force + random.normal(0, 0.8, force.shape)).round(2).tolist()
                times = (10 * turn + seconds).round(2).tolist()
                writer.writerows([person, time, *axes, activity] for time, axes in zip(times, readings, strict=True))


def _bakery(path: Path) -> None:
    """Write two years of simulated daily sales. Each product has its own level, week and response to a promotion."""
    random, days = np.random.default_rng(0), np.arange("2023-01-01", "2025-01-01", dtype="datetime64[D]")
    with path.open("w", newline="") as output:
        writer = csv.writer(output)
        writer.writerow(["date", "product", "promotion", "sold"])
        for product, level in _PRODUCTS.items():
            week = random.uniform(0.7, 1.4, 7)[np.arange(len(days)) % 7]
            drift = np.exp(np.cumsum(random.normal(0, 0.01, len(days))))
            promotion = (random.random(len(days)) < 0.1).astype(int)
            sold = random.poisson(level * week * drift * (1 + promotion * random.uniform(0.4, 0.8)))
            writer.writerows([day, product, *row] for day, *row in zip(days, promotion, sold, strict=True))


@dataclass(frozen=True)
class Sample:
    file_name: str
    write: Callable[[Path], None]


SAMPLES = {
    "bakery": Sample("bakery.csv", _bakery),
    "breast_cancer": Sample("breast_cancer.csv", _breast_cancer),
    "digits": Sample("digits", _digits),
    "draw_digits": Sample("digits", _digits),
    "find_digits": Sample("scattered_digits", _scattered_digits),
    "movements": Sample("movements.csv", _movements),
    "route_text": Sample("docstrings.csv", _route_text),
    "seattle_weather": Sample("seattle_weather.csv", _seattle_weather),
    "whistles": Sample("whistles", _whistles),
}


def find_sample(name: str) -> Sample:
    if name not in SAMPLES:
        raise SpecError(
            f"There is no example called {quote(name)}.{suggestion(name, SAMPLES)} The examples are {listing(SAMPLES)}."
        )
    return SAMPLES[name]


def sample_source(name: str) -> Path:
    """Return the sample's file or folder, which is written to the user's cache folder on first use."""
    sample = find_sample(name)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nighttrain" / "examples"
    path = cache / sample.file_name
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch) / sample.file_name
            sample.write(draft)
            try:
                draft.rename(path)
            except OSError:
                if not path.exists():  # If it exists, another run wrote it first.
                    raise
    return path
