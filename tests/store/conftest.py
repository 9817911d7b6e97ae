from pathlib import Path

import pytest

from tests.project import Project


@pytest.fixture(params=["disk", "bucket"])
def stored(request, released, gcs):
    """The `released` project, with a store of each kind."""
    if request.param == "disk":
        return released
    location, folder = gcs.new_bucket(), Path(released.location)
    for path in filter(Path.is_file, folder.rglob("*")):
        gcs.put(f"{location}/{path.relative_to(folder)}", path.read_bytes())
    return Project(released.folder, location)
