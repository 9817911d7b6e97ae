"""Each message that the page quotes is provoked here."""

import errno
import fcntl
import os
import re
import shutil
import socket
import subprocess
import tempfile
from unittest import mock

import pandas as pd
import pytest

from nighttrain.store.artifacts import DamagedArtifact
from tests.airflow_front.direct import DirectRun
from tests.airflow_front.environments import python_without
from tests.manual import read, shows
from tests.programs import free_port
from tests.project import VERTEX, Project, Said, command, customers

MESSAGES = re.findall(r"^\| `(.*?)` \|", read("docs/troubleshooting.md"), re.MULTILINE)


def run(project, data=None, rows=None, **sections):
    project.write("data.csv", customers() if rows is None else rows)
    project.write_spec(data, **sections)
    return project("run", "--date", "2024-03-02", "--until", "validate")


def run_with_exchanged_labels(project):
    project.write("data.csv", customers().replace({"yes": "no", "no": "yes"}))
    return project("run", "--date", "2024-03-02")


def run_on_a_file_that_grows(project):
    def append_a_row(*arguments):
        with (project.folder / "data.csv").open("a") as file:
            file.write("30,pro,40.5,no\n")

    with mock.patch("nighttrain.progress.report", append_a_row):
        return run(project, rows=customers(seed=1))


def forecast_without_naming_the_series(project):
    days = pd.date_range("2024-01-01", periods=60).repeat(3)
    rows = pd.DataFrame({"day": days, "sold": range(len(days))})
    data = {"label": "sold", "date_column": "day"}
    return run(project, data, rows, name="sales", task="forecasting", forecast={"horizon": 3})


def lose_the_release_log(project):
    project.store.delete("releases/log")
    return project("releases")


def run_while_failing(project, function, code):
    error = OSError(code, os.strerror(code), f"{tempfile.gettempdir()}/file")
    with mock.patch(function, side_effect=error):
        return run(project, rows=customers(seed=1))


def run_days(project, *days, **data):
    for number, rows in enumerate(days, 1):
        project.write(f"2024-03-0{number}.csv", rows)
    return run(project, {"source": "{date}.csv"} | data)


def predict_without_a_store(project):
    shutil.rmtree(project.location)
    return project("predict", project.folder / "data.csv", "--output", project.folder / "out.csv")


def fetch_with(project, name, content):
    path = project.history.current.folder / name
    path.unlink()
    path.write_text(content)
    return project("fetch", "--output", project.folder / "fetched")


KILLED = """
import os, signal

def build(inputs, spec):
    os.kill(os.getpid(), signal.SIGKILL)
"""
NEEDS_FLEX = """
import keras, tensorflow as tf

def build(inputs, spec):
    return keras.Model(inputs, keras.layers.Lambda(lambda x: tf.math.erf(x))(keras.layers.Dense(8)(inputs)))
"""


def run_own_model(project, code):
    project.write("own.py", code)
    return project("run", "--set", "model.function=own:build", "--force")


def run_without_learning(project):
    return project("run", "--set", "train={epochs: 1, learning_rate: 1.0e-9}")


def run_photos_offline(project):
    """The tests set HF_HUB_OFFLINE."""
    photos = Project(project.folder / "other")
    photos.pictures(size=64)
    return photos("run", "--set", "model.backbone=nobody/absent")


def run_without_tensorflow(project):
    python = python_without(project.folder / "venv", "tensorflow", "keras", "tensorboard")
    arguments = [python, "-m", "nighttrain", "run", project.spec_path, "--store", project.location]
    done = subprocess.run(arguments, capture_output=True, text=True)
    return Said(done.returncode, done.stdout, done.stderr)


def up_on_a_taken_port(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return command("up", "--port", taken.getsockname()[1], "--store", project.location)


def up_on_a_taken_store(project):
    with project.write("store/.airflow/lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # As the first `up` does.
        return command("up", "--port", free_port(), "--store", project.location)


# By some of the message's words. Each is given a project that has a release.
PROVOKED = {
    "is not a key": lambda p: run(p, {"lable": "left"}),
    "needs dates": lambda p: run(p, {"window_days": 3}),
    "is after today": lambda p: p("run", "--date", "2999-01-01"),
    "beside the spec": lambda p: run(p, model={"function": "absent:build"}),
    "There is no release": predict_without_a_store,
    "there is nothing at": lambda p: run(p, {"source": "absent.csv"}),
    "has no data": lambda p: run_days(p, customers(), window_days=1),
    "no such column": lambda p: run(p, {"label": "lef"}),
    "not UTF-8": lambda p: run(p, rows=customers().assign(plan="Привет, как дела").to_csv().encode("cp1251")),
    "the month first": lambda p: run(p, {"add": ["joined"]}, rows=customers().assign(joined="01/02/2024")),
    "between thousands": lambda p: run(p, rows=customers().assign(spend="1,234")),
    "data.max_skipped": lambda p: run(p, rows=customers().assign(left=lambda r: r["left"].where(r["age"] > 30))),
    "and it is missing": lambda p: run_days(p, customers(), customers(seed=1).drop(columns="age")),
    "too many to be classes": lambda p: run(p, rows=customers().assign(left=range(1500))),
    "data.ready_file": lambda p: run(p, {"ready_file": "_SUCCESS"}),
    "without a gap": lambda p: run(p, {"windows": {"length": 5000}}),
    "tell the series apart": forecast_without_naming_the_series,
    "There are no rows for": lambda p: run_days(p, customers()),
    "which is now missing": lambda p: run(p, rows=customers().drop(columns="age")),
    "so the model does not use": lambda p: run(p, rows=customers().assign(tenure=3)),
    "gives the label away": lambda p: run(
        p, {"add": ["cancelled"]}, rows=customers().assign(cancelled=lambda r: r["left"] == "yes")
    ),
    "looks like an id": lambda p: run(
        p, {"add": ["customer_id"]}, rows=customers().assign(customer_id=[f"A{n % 300}" for n in range(1500)])
    ),
    "already the current release": lambda p: p("run", "--date", "2024-03-02"),
    "The loss became": lambda p: p("run", "--set", "train.learning_rate=1e30"),
    "out of memory": lambda p: run_own_model(p, KILLED),
    "Hugging Face": run_photos_offline,
    "ignores its inputs": run_without_learning,
    "The limit is a loss": run_without_learning,
    "needs TensorFlow ops": lambda p: run_own_model(p, NEEDS_FLEX),
    "Port ...": up_on_a_taken_port,
    "already uses": up_on_a_taken_store,
    "not installed here": run_without_tensorflow,
    "Vertex AI can reach": lambda p: run(p, train={"vertex": VERTEX}),
    "differs from its checksum": lambda p: fetch_with(p, "labels.txt", "yes\nno\n"),
    "have been renamed": lambda p: run(p, rows=customers().replace({"yes": "gone"})),
    "look exchanged": run_with_exchanged_labels,
    "while it was being read": run_on_a_file_that_grows,
    "has lost events": lose_the_release_log,
    "without hard links": lambda p: run_while_failing(p, "os.link", errno.EPERM),
    "temporary folder": lambda p: run_while_failing(p, "nighttrain.stages.ingest.ingest", errno.ENOSPC),
    "has format version": lambda p: fetch_with(p, "manifest.json", '{"format_version": 99}'),
}


def validate_while_artifacts_vanish(project):
    run = DirectRun(project).execute("ingest")
    with mock.patch("nighttrain.stages.base.context.open_artifact", side_effect=DamagedArtifact("It is gone.")):
        return run.execute("validate").logs["validate"]


def validate_without_the_data(project):
    run = DirectRun(project).execute("ingest")
    project.store.delete("artifacts")
    (project.folder / "data.csv").unlink()
    return run.execute("validate").logs["validate"]


# Each gives the log of an Airflow task.
IN_AIRFLOW = {
    "conf cannot set": lambda p: DirectRun(p, {"set": {"data.source": "a.csv"}}).execute("ingest").logs["ingest"],
    "no record of the run": lambda p: DirectRun(p).execute("validate").logs["validate"],
    "cannot build it again": validate_while_artifacts_vanish,
    "build it again here": validate_without_the_data,
}


def check_without_credentials(project, vertex):
    """An https endpoint needs credentials. Google's library looks no further than the key file that it is given."""
    variables = {
        "NIGHTTRAIN_VERTEX_ENDPOINT": vertex.url.replace("http:", "https:"),
        "GOOGLE_APPLICATION_CREDENTIALS": str(project.folder / "absent.json"),
    }
    with mock.patch.dict(os.environ, variables):
        return project("check", "--cloud")


def check_without_a_role(project, vertex):
    vertex.fail("list_jobs", 403)
    return project("check", "--cloud")


# Each is given a project that trains on Vertex AI, and the server that stands in for it.
IN_THE_CLOUD = {"no Google Cloud credentials": check_without_credentials, "needs the role": check_without_a_role}


def message_with(words):
    (message,) = (message for message in MESSAGES if words in message)
    return message


def test_each_message_on_the_page_is_provoked():
    assert sorted(message_with(words) for words in [*PROVOKED, *IN_AIRFLOW, *IN_THE_CLOUD]) == sorted(MESSAGES)


@pytest.mark.parametrize("words", PROVOKED)
def test_the_command_says_what_the_page_quotes(released, words):
    said = PROVOKED[words](released)
    assert shows(message_with(words), said.out + said.err), said


@pytest.mark.parametrize("words", IN_AIRFLOW)
def test_an_airflow_task_logs_what_the_page_quotes(released, words):
    log = IN_AIRFLOW[words](released)
    assert shows(message_with(words), log), log


@pytest.mark.parametrize("words", IN_THE_CLOUD)
def test_a_refusal_by_google_cloud_is_explained_as_the_page_quotes(tmp_path, in_a_bucket, vertex, words):
    project = Project(tmp_path, in_a_bucket)
    project.customers(train={"vertex": VERTEX})
    said = IN_THE_CLOUD[words](project, vertex)
    assert shows(message_with(words), said.err), said
