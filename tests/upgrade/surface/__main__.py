"""Prints the public surface of whichever Nighttrain is on the path, one fact on each line.

At a release, add its commit to `RELEASED_COMMITS` and keep the output. It is never edited afterwards.

    python -m tests.upgrade.surface > tests/upgrade/surface/COMMIT.txt
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.upgrade.surface.describe import describe

with TemporaryDirectory() as folder:
    print("\n".join(describe(Path(folder))))
