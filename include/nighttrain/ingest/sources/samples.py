"""Writing the files that the example specs read, from real data that installed packages ship."""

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
from nighttrain.features.image.decoding import encode_png

_PAGE_SIZE = 96
_SUBJECTS = {
    "concurrency": ("asyncio/*.py", "concurrent/futures/*.py", "threading.py", "queue.py"),
    "files": ("pathlib.py", "pathlib/*.py", "shutil.py", "tarfile.py", "tempfile.py", "_pyio.py", "os.py"),
    "logging": ("logging/*.py",),
    "mail": ("email/*.py", "mailbox.py", "imaplib.py", "smtplib.py"),
    "numbers": ("_pydecimal.py", "statistics.py", "fractions.py", "random.py", "numbers.py"),
}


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


@dataclass(frozen=True)
class Sample:
    file_name: str
    write: Callable[[Path], None]


SAMPLES = {
    "breast_cancer": Sample("breast_cancer.csv", _breast_cancer),
    "digits": Sample("digits", _digits),
    "draw_digits": Sample("digits", _digits),
    "find_digits": Sample("scattered_digits", _scattered_digits),
    "route_text": Sample("docstrings.csv", _route_text),
    "seattle_weather": Sample("seattle_weather.csv", _seattle_weather),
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
