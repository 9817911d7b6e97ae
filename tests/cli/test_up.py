"""A whole `up`, from its login to its end, is among the README's commands in tests/docs."""

import socket
import subprocess
import sys

import psutil

from tests.programs import free_port
from tests.project import ROOT, command, wait_until


def test_up_refuses_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = command("up", "--port", taken.getsockname()[1], "--store", tmp_path)
    assert refused.status == 2
    assert "Give another with --port" in refused.err


def test_up_loads_the_examples_by_default_and_can_be_stopped_while_it_starts(tmp_path):
    arguments = [sys.executable, "-m", "nighttrain", "up", "--port", str(free_port()), "--store", tmp_path]
    with subprocess.Popen(arguments) as up:
        try:
            started = wait_until(psutil.Process(up.pid).children)
        finally:
            up.terminate()
    assert up.returncode == 0
    assert [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
    assert str(ROOT / "include/pipelines") in (tmp_path / ".airflow/dags/pipelines.py").read_text()
