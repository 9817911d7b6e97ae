"""The quick parts of benchmarks/packaging.py, which installs the wheel and runs it."""

import os
import sys
import zipfile
from pathlib import Path

from benchmarks.packaging import build_wheel, completions, files_to_ship
from nighttrain import __version__
from tests.project import command

# Read before the tests move the cache folder: `make install` has left the build backend in uv's.
OFFLINE = os.environ | {"UV_OFFLINE": "1"}


def test_the_wheel_holds_both_packages_with_their_types_templates_and_examples_and_nothing_else(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path, OFFLINE)) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names - {"nighttrain_airflow/.airflowignore"} == files_to_ship()


def test_bash_completes_a_command_and_an_option():
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert completions(environment, "pre") == ["preview", "predict"]
    assert completions(environment, "run", "spec.yaml", "--unt") == ["--until"]


def test_version():
    assert command("--version").out == f"nighttrain {__version__}\n"
