"""`push.serving_dir`: numbered folders, of which TensorFlow Serving loads the highest."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from nighttrain.errors import SpecError
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.store import Store, in_bucket, open_folder
from nighttrain.tasks.model_files import SAVED_MODEL

log = logging.getLogger(__name__)

_MARKER = "assets.extra/release.txt"
_GRAPH = "saved_model.pb"


def serve_current(store: Store, location: str) -> None:
    """Add the current release under the next number, unless the highest number already holds it."""
    served, added = open_folder(location, store.access), None
    while True:
        # List before reading the history. A process that publishes a newer release in between then takes our number,
        # and the loop starts again.
        highest = max(filter(str.isdecimal, served.children("")), key=int, default=None)
        current = History.read(store).current
        if current is None:
            return
        if not current.has_saved_model:
            if highest:
                raise SpecError(
                    f"Release {current.version} is current, but it was adopted as a .tflite and has no SavedModel, so "
                    f"{served.uri(highest)} is still what is served. Remove that folder, and serve the earlier model "
                    "by hand."
                )
            return
        marker = f"release {current.version}, model {current.entry.model_id}\n".encode()
        is_highest = highest and served.read(f"{highest}/{_MARKER}") == marker
        # An interrupted upload is not finished under its own number, which TensorFlow Serving may have given up.
        if is_highest and (added == marker or _GRAPH in served.children(highest or "")):
            return
        number, add = str(int(highest or 0) + 1), _upload if in_bucket(location) else _move_in
        if add(current, served, number, marker):
            added = marker
            log.info("Release %d is served from %s.", current.version, served.uri(number))


def prune_served(served: Store, keep: int) -> None:
    """Remove all but the highest complete folders, and never the last two. Folders that others put there stay."""
    numbers = sorted(filter(str.isdecimal, served.children("")), key=int)
    ours = [number for number in numbers if served.read(f"{number}/{_MARKER}")]
    kept = [number for number in ours if _GRAPH in served.children(number)][-max(keep, 2) :]
    for number in ours[: ours.index(kept[0])] if kept else ():
        served.delete(number)


def _move_in(release: Release, served: Store, number: str, marker: bytes) -> bool:
    """Add the release to a folder on a disk with one atomic rename. Return False if the number is taken."""
    target = Path(served.uri(number))
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".copying-") as scratch:
        copy = Path(scratch) / "model"
        release.copy_files(copy, SAVED_MODEL)
        (copy / _MARKER).parent.mkdir(exist_ok=True)
        (copy / _MARKER).write_bytes(marker)
        try:
            copy.rename(target)
        except OSError:
            if not target.exists():
                raise
            return False
    return True


def _upload(release: Release, served: Store, number: str, marker: bytes) -> bool:
    """Add the release to a bucket. Return False if the number is taken.

    A bucket cannot rename, so the marker file reserves the number, and the graph, which the server waits for, is
    written last.
    """
    release.verify()
    if not served.create(f"{number}/{_MARKER}", marker):
        return False
    with served.writing(number) as folder:
        release.copy_files(folder, SAVED_MODEL)
        graph = (folder / _GRAPH).read_bytes()
        (folder / _GRAPH).unlink()
    served.replace(f"{number}/{_GRAPH}", graph)
    return True
