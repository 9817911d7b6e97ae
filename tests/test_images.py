"""The Dockerfiles, as far as they can be tried without Docker."""

import fnmatch
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import program
from tests.project import ROOT
from tests.test_packaging import OFFLINE

ENTRY_POINTS = {
    "Dockerfile": ["airflow", "version"],
    "Dockerfile.train": ["python", "-c", "import kfp, nighttrain.remote.container, tensorflow"],
}


def instructions(name, kind):
    return re.findall(rf"^{kind} (.*)", (ROOT / name).read_text().replace("\\\n", " "), re.MULTILINE)


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_all_that_is_copied_exists_and_is_sent_to_the_build(name):
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    for source in (source for line in instructions(name, "COPY") for source in line.split()[:-1]):
        assert (ROOT / source).exists()
        assert fnmatch.filter(allowed, f"{source}*"), source


def test_the_training_image_locks_the_gpu_libraries_and_finds_nvrtc():
    locked = (ROOT / "requirements-train.txt").read_text()
    (python,) = re.findall(r"python:(3\.\d+)", instructions("Dockerfile.train", "FROM")[0])

    assert all(f"nvidia-{name}-cu12==" in locked for name in ("cudnn", "cublas", "cuda-nvrtc"))
    assert f"python{python}/site-packages/nvidia/cuda_nvrtc/lib" in instructions("Dockerfile.train", "ENV")[0]
    assert not re.search(r"^(kubernetes|nvidia-.*)==", (ROOT / "requirements.txt").read_text(), re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_the_linter_has_no_remark(name):
    linter = ROOT / "tests/clients/node_modules/.bin/dockerfile-utils"

    linted = subprocess.run([program("node"), linter, "lint", ROOT / name], capture_output=True, text=True)

    assert (linted.returncode, linted.stdout.strip()) == (0, "")


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the images have Python 3.11")
@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_the_install_steps_give_an_environment_that_starts(name, tmp_path):
    """They run in an empty environment that stands for the image's Python, from uv's cache."""
    tools, environment = Path(sys.executable).parent, tmp_path / "python"
    subprocess.run([tools / "uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
    for *sources, target in (line.replace("/src", f"{tmp_path}/src").split() for line in instructions(name, "COPY")):
        Path(target).mkdir(parents=True, exist_ok=True)
        for source in map(ROOT.joinpath, sources):
            shutil.copytree(source, target, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, target)
    variables = {key: value for key, value in OFFLINE.items() if key != "PYTHONPATH"}
    variables |= {"VIRTUAL_ENV": str(environment), "AIRFLOW_HOME": str(tmp_path / "airflow")}
    variables["PATH"] = os.pathsep.join([str(environment / "bin"), str(tools), os.defpath])

    for step in (line for line in instructions(name, "RUN") if line.startswith("uv pip install")):
        step = re.sub("--system|--no-cache|--compile-bytecode", "", step).replace("/src", f"{tmp_path}/src")
        subprocess.run(["sh", "-c", step], env=variables, cwd=tmp_path, check=True)

    for command in (["nighttrain", "--version"], ENTRY_POINTS[name]):
        subprocess.run([environment / "bin" / command[0], *command[1:]], env=variables, cwd=tmp_path, check=True)
