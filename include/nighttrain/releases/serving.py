"""`push.serving_dir`: numbered folders, of which TensorFlow Serving loads the highest."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from nighttrain.errors import SpecError
from nighttrain.releases.history import History
from nighttrain.store import Store
from nighttrain.tasks.model_files import SAVED_MODEL

log = logging.getLogger(__name__)

_MARKER = "assets.extra/release.txt"


def serve_current(store: Store, serving_dir: Path) -> None:
    """Add the current release under the next number, unless the highest number already holds it."""
    serving_dir.mkdir(parents=True, exist_ok=True)
    while True:
        # In this order: whoever publishes a newer release in between takes our number, and we look again.
        highest = max(
            (path for path in serving_dir.iterdir() if path.name.isdecimal()), key=lambda p: int(p.name), default=None
        )
        current = History.read(store).current
        if current is None:
            return
        if not (current.folder / SAVED_MODEL).exists():
            if highest:
                raise SpecError(
                    f"Release {current.version} is current, but it was adopted as a .tflite and has no SavedModel, so "
                    f"{highest} is still what is served. Remove that folder, and serve the earlier model by hand."
                )
            return
        marker = f"release {current.version}, model {current.entry.model_id}\n"
        if highest and (highest / _MARKER).exists() and (highest / _MARKER).read_text() == marker:
            return
        target = serving_dir / str(int(highest.name) + 1 if highest else 1)
        with TemporaryDirectory(dir=serving_dir, prefix=".copying-") as scratch:
            copy = Path(shutil.copytree(current.folder / SAVED_MODEL, Path(scratch) / "model"))
            (copy / _MARKER).parent.mkdir(exist_ok=True)
            (copy / _MARKER).write_text(marker)
            try:
                copy.rename(target)
                log.info("Release %d is served from %s.", current.version, target)
            except OSError:
                if not target.exists():
                    raise
