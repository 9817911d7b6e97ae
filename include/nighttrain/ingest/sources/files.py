"""Listing the files under a path, without the clutter that operating systems and tools leave among them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from nighttrain.errors import DataError
from nighttrain.ingest.readers.media_files import printable
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.patterns import display_path
from nighttrain.store import in_bucket

CLUTTER = re.compile(
    r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx|@eadir|_success|_delta_log|_temporary|_(common_)?metadata", re.I
)


def glob_paths(path: Path) -> list[Path]:
    """Return the path itself if it exists, and otherwise what it matches as a glob."""
    if os.path.exists(path):  # noqa: PTH110 - never raises
        return [path]
    folder = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207 - skips dot files
    paths = {folder / match for match in matches if not CLUTTER.fullmatch(Path(match).name)}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def files_under(paths: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Return a pair for each file under the paths: the path under which it was found, and the file."""
    return [(path, file) for path in paths for file in (_walk(path) if path.is_dir() else [path])]


def source_name(settings: IngestSettings, path: Path) -> str:
    """Return the path as the spec would write it, so that moving the project changes no fingerprint."""
    spec_folder = settings.file.parent
    name = display_path(path)
    if in_bucket(name):
        return name
    return printable(
        str(path.relative_to(spec_folder) if path.is_relative_to(spec_folder) and path != spec_folder else path)
    )


def _walk(folder: Path) -> Iterator[Path]:
    visited = set()

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename}: cannot list it ({error.strerror}). Check its permissions.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not CLUTTER.fullmatch(name))
        here = Path(parent)
        yield from (here / name for name in sorted(files) if not CLUTTER.fullmatch(name))
