"""The released versions of Nighttrain, and a way to run their code beside today's."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.programs import program
from tests.project import ROOT

# Each release adds its commit here, and its public surface to surface/ (see surface/__main__.py).
RELEASED_COMMITS = [
    "19d9c8f",  # 0.1.0
]


def extract(commit, folder):
    """Write that commit's packages into the folder. In a clone without that commit, the test skips."""
    archive = subprocess.run([program("git"), "archive", commit, "include", "plugins"], cwd=ROOT, capture_output=True)
    if archive.returncode != 0:
        pytest.skip(
            f"The upgrade tests need the commit {commit}, and git said: {archive.stderr.decode().strip()}. "
            "Run them in a clone with the whole history (git fetch --unshallow)."
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def python_path(checkout):
    """A PYTHONPATH on which that checkout's packages come first. The loopback guard stays on it."""
    return os.pathsep.join([str(checkout / "include"), str(checkout / "plugins"), os.environ.get("PYTHONPATH", "")])


class Driver:
    """A process that has one checkout's Nighttrain, and calls the functions of `scripts/driver.py` for a test."""

    def __init__(self, checkout, folder):
        self._log = folder / "driver.log"
        environment = os.environ | {"PYTHONPATH": python_path(checkout), "AIRFLOW_HOME": str(folder / "airflow")}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).parent / "scripts/driver.py", checkout],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def call(self, function, **arguments):
        print(json.dumps([function, arguments], default=str), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"The driver has ended:\n{self._log.read_text()[-4000:]}"
        reply = json.loads(line)
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def close(self):
        self._process.kill()  # It may be waiting for a trigger that never fires. Its workers end with it.
        self._process.communicate()
