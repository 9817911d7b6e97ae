"""Python environments that lack a package, as some of Airflow's workers do."""

import sys
import sysconfig
import venv
from pathlib import Path


def python_without(folder, *absent):
    """A virtual environment with all of this one's packages but those."""
    venv.create(folder, symlinks=True)
    ours = Path(sysconfig.get_path("purelib"))
    for path in ours.iterdir():
        if not any(name in path.name for name in absent):
            (folder / ours.relative_to(sys.prefix) / path.name).symlink_to(path)
    return folder / "bin/python"
