"""The generated Python client, against a really published site."""

import hashlib
import json
import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import nighttrain
from nighttrain.releases.clients import write_clients
from tests.clients.apps import python_client, served
from tests.manual import example
from tests.project import ROOT
from tests.releases.proposals import SIGNATURE, propose

IDS = [f"device-{number}" for number in range(10_000)]
APP = ROOT / "tests/clients/app.py"


def arguments(row):
    values = {name.replace(" ", "_"): None if pd.isna(value) else value for name, value in row.drop("left").items()}
    return values | {"signed_up": values["signed_up"] and datetime.fromisoformat(values["signed_up"])}


def expected_for(project, version, rows):
    """The probability of "yes" from the SavedModel, which takes strings and int64."""
    release = nighttrain.Pipeline(project.spec_path, store=project.location).release(version)
    predicted = release.predict(rows, runtime="savedmodel")
    return np.where(predicted.prediction == "yes", predicted.probability, 1 - predicted.probability)


def test_the_portable_file_answers_through_the_client_as_the_saved_model_does(rolling_out):
    release, rows = rolling_out.history.current, pd.read_csv(rolling_out.folder / "days/2024-03-04.csv")[:60]
    model = python_client(release).ChurnModel.load(release.folder)
    answers = [model.predict(**arguments(row)).probabilities[model.classes.index("yes")] for _, row in rows.iterrows()]
    assert answers == pytest.approx(expected_for(rolling_out, 2, rows), abs=1e-3)
    assert {tensor.dtype for tensor in release.manifest.contract.inputs.values()} == {"float32", "int32", "uint8"}
    assert "would leave these ops to the CPU" in release.read("model_card.md").decode()


def test_known_answers_cover_each_input_missing_values_and_other_scripts_and_hold_no_row(rolling_out):
    cases = [case["inputs"] for case in json.loads(rolling_out.history.current.read("known_answers.json"))["cases"]]
    assert dict.fromkeys(["age", "plan", "signed_up", "spend"]) in cases
    assert any(not (case["plan"] or "").isascii() for case in cases)
    rows = pd.concat(map(pd.read_csv, (rolling_out.folder / "days").iterdir()))
    moments = pd.to_datetime(rows["signed up"].dropna()).dt.tz_localize("Asia/Tokyo").map(pd.Timestamp.timestamp)
    assert not moments.isin([case["signed_up"] for case in cases]).any()


def test_known_answers_catch_a_runtime_that_garbles_text(released, monkeypatch):
    release = released.history.current
    client = python_client(release)
    client.ChurnModel.load(release.folder)
    monkeypatch.setattr(client, "_text", lambda value: np.array([f"{value} ".encode()], object))
    with pytest.raises(ValueError, match="differs from its known answers"):
        client.ChurnModel.load(release.folder)


def test_a_tenth_of_the_devices_take_a_rollout_and_keep_it_when_it_widens(rolling_out):
    takes = python_client(rolling_out.history.current).takes_rollout
    early, half = ({name for name in IDS if takes(name, 2, percent)} for percent in (10, 50))
    assert 900 <= len(early) <= 1100
    assert early < half
    assert len(early & {name for name in IDS if takes(name, 3, 10)}) < 200  # Other devices go first next time.


def replace_published(project, content, name, with_checksum):
    """Change a file of release 2 on the site."""
    path = project.folder / "site/manifest.json"
    manifest = json.loads(path.read_bytes())
    entry = manifest["contracts"]["1"]["next"]
    entry = entry["known_answers"] if name == "known_answers" else entry
    (path.parent / entry["file"]).write_bytes(content)
    if with_checksum:
        entry |= {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        path.write_text(json.dumps(manifest))


def oldest_and_newest_runtimes():
    folder = ROOT / ".venv/apps"
    return [
        pytest.param(folder / name / "bin/python", id=name, marks=pytest.mark.slow) for name in ("oldest", "newest")
    ]


@pytest.mark.parametrize("python", [pytest.param(sys.executable, id="ours"), *oldest_and_newest_runtimes()])
def test_an_app_takes_an_update_refuses_a_bad_one_and_follows_a_rollback(rolling_out, tmp_path, python):
    if not os.access(python, os.X_OK):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("make test-slow installs that environment")
    project, (first, second) = rolling_out, rolling_out.history.releases
    rows = pd.read_csv(project.folder / "days/2024-03-04.csv")[:5]
    device = next(name for name in IDS if python_client(first).takes_rollout(name, 2, 10))
    answers = {version: pytest.approx(expected_for(project, version, rows), abs=1e-3) for version in (1, 2)}
    site = {path: path.read_bytes() for path in (project.folder / "site").rglob("*") if path.is_file()}

    def start_app(url, device=device):
        given = json.dumps([arguments(row) for _, row in rows.iterrows()], default=str)
        command = [python, "-B", APP, first.folder, url, tmp_path / device, device, given]
        done = subprocess.run(command, capture_output=True, env={"PYTHONPATH": first.folder / "clients"}, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with served(project.folder / "site") as url:
        assert start_app(url, device="device-0")["version"] == 1
        flipped = bytearray(second.read("model.tflite"))
        flipped[len(flipped) // 2] ^= 1
        for content, name, with_checksum, message in [
            (flipped, "model", False, "checksum"),
            (first.read("known_answers.json"), "known_answers", True, "known answers"),
        ]:
            replace_published(project, content, name, with_checksum)
            said = start_app(url)
            assert (said["version"], said["answers"], message in said["error"]) == (None, answers[1], True)
            for path, original in site.items():
                path.write_bytes(original)
        assert start_app(url) == {"version": 2, "answers": answers[2], "error": None}
    said = start_app(url)  # The server has gone.
    assert (said["version"], said["answers"], bool(said["error"])) == (2, answers[2], True)
    assert project("rollback").status == 0
    with served(project.folder / "site") as url:
        assert start_app(url) == {"version": 1, "answers": answers[1], "error": None}


def test_the_example_of_the_manual_runs(rolling_out, monkeypatch, capsys):
    release = rolling_out.history.releases[0]
    monkeypatch.setitem(sys.modules, "churn_model", python_client(release))
    monkeypatch.chdir(rolling_out.folder)
    release.copy_to(rolling_out.folder / "release")
    with served(rolling_out.folder / "site") as url:
        exec(example("docs/publishing.md", "ChurnUpdater").replace("https://models.example.com/churn/", url), {})
    assert "'yes'" in capsys.readouterr().out


def test_names_from_the_data_stay_text(tmp_path):
    names = ['"; import os #', "class", "self", "9 lives", "a.b", "a-b", "a\nb", "東京"]
    inputs = tuple(SIGNATURE.inputs[0].model_copy(update={"name": name}) for name in names)
    store = nighttrain.store.open_store(str(tmp_path), "p")
    manifest = propose(store, "run", 1, signature=SIGNATURE.model_copy(update={"inputs": inputs})).manifest
    write_clients(manifest.model_copy(update={"pipeline": "9-lives", "contract_number": 1}), tmp_path)
    namespace = {"__name__": __name__}
    exec((tmp_path / "clients/the_9_lives_model.py").read_text(), namespace)
    model = object.__new__(namespace["The9LivesModel"])
    model._run = lambda values: {"prediction": np.float32([sum(values[name] for name in names)])}
    parameters = model.predict.__code__.co_varnames[1 : 1 + len(names)]
    assert model.predict(**dict.fromkeys(parameters, 1)).prediction == len(names)
