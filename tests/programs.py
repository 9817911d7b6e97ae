"""The programs that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def program(name):
    """Its path. Without it, the test skips; in CI, it fails."""
    debians = [str(path) for path in Path("/usr/lib/postgresql").glob("*/bin")]
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debians]))
    return found or (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=program("chromium"), args=[*FLAGS, LOOPBACK_ONLY])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
