"""What `up` does before and around Airflow's own processes, which are not started here."""

import json
import socket
import sys
import tomllib

import pytest

from nighttrain.cli.embedded import EmbeddedAirflow
from tests.project import ROOT, command


def test_a_password_that_was_given_is_never_printed_and_a_generated_one_stays(tmp_path, monkeypatch):
    def prepared(airflow):
        airflow._prepare_home(airflow._cleanup)
        return airflow

    monkeypatch.setattr(EmbeddedAirflow, "__enter__", prepared)
    monkeypatch.setattr(EmbeddedAirflow, "wait", lambda _: None)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def up(password):
        monkeypatch.setenv("NIGHTTRAIN_PASSWORD", password)
        said = command("up", "--port", port, "--store", tmp_path)
        stored = json.loads((tmp_path / ".airflow/simple_auth_manager_passwords.json.generated").read_text())
        return stored["admin"], stored["admin"] in said.out + said.err

    first, given, again = up(""), up("sesame"), up("")
    assert (first[1], given, again) == (True, ("sesame", False), first)


@pytest.mark.parametrize(("extra", "module"), [("airflow", "airflow"), ("kubeflow", "kfp")])
def test_without_its_extra_a_command_says_only_what_to_install(project, monkeypatch, extra, module):
    project.customers()
    monkeypatch.setitem(sys.modules, module, None)
    said = command("up") if extra == "airflow" else project("kubeflow", "--image", "a", "--output", "a.yaml")
    (needed,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    assert (said.status, said.err.startswith("Error: ")) == (2, True)
    assert said.err.endswith(f'pip install "{needed}"\n')
