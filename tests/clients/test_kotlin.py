"""The generated Kotlin client on the JVM. The Interpreter in jvm/ hands its tensors to the real LiteRT in Python."""

import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nighttrain.releases.clients.kotlin import KOTLIN
from tests.clients.apps import python_client, served
from tests.clients.conftest import subscribers
from tests.clients.made_up import AWKWARD_NAMES, DETECTOR, GENERATOR, IMAGE, clients_for, columns, signature_with
from tests.clients.test_python import IDS, arguments, expected_for, replace_published
from tests.manual import example
from tests.programs import program
from tests.project import Project, picture

pytestmark = pytest.mark.slow

JVM = Path(__file__).with_name("jvm")
ANDROID_JSON = Path("/usr/share/java/com.android.json.jar")
SHORT_RUN = "-XX:TieredStopAtLevel=1"
SOFT_KEYWORDS = ["by", "catch", "constructor", "data", "field", "get", "import", "init", "it", "out", "set", "vararg"]
CLIENT_NAMES = ["classes", "interpreter", "mapOf", "numberTensor", "output", "prediction", "row", "runModel", "to"]


@pytest.fixture(scope="module")
def kotlinc():
    if not ANDROID_JSON.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("libandroid-json-java is not installed")
    return Path(program("kotlinc"))


@pytest.fixture(scope="module")
def table(kotlinc, tmp_path_factory):
    """A release of a default file, with three classes."""
    project, rows = Project(tmp_path_factory.mktemp("table")), subscribers(1)
    project.write("data.csv", rows.assign(left=rows.left.mask(rows.age > 65, 'zz "$old" \\ */ 東京')))
    project.write_spec(timezone="America/New_York")
    assert project.run()["outcome"] == "pushed"
    return project.history.current


@pytest.fixture(scope="module")
def photos(kotlinc, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("photos"))
    project.pictures()
    assert project.run()["outcome"] == "pushed"
    return project.history.current


@pytest.fixture(scope="module")
def app(kotlinc, _published_once, table, photos, tmp_path_factory):
    """Compile all the clients with App.kt and the guide's example. The result starts that app with a request."""
    folder, signature = tmp_path_factory.mktemp("kotlin"), table.manifest.model.signature
    before_the_third_class = signature.task.model_copy(update={"classes": signature.task.classes[:2]})
    names = [*AWKWARD_NAMES, *sorted(KOTLIN.reserved), *SOFT_KEYWORDS, *CLIENT_NAMES]
    numbered = [f"column {number}" for number in range(600)]
    made_up = [
        ("table", signature.model_copy(update={"task": before_the_third_class}), False),
        ("photos", photos.manifest.model.signature, False),
        ("detector", DETECTOR, True),
        ("generator", GENERATOR, False),
        ("9-names", signature_with(columns([*names, *numbered][:254])), True),  # The most that can be arguments.
        ("wide", signature_with([IMAGE], ignored=columns([*names, *numbered, "is on", "on"])), False),
    ]
    sources = [clients_for(folder, *client)["Kotlin"] for client in made_up]
    (guide := folder / "Guide.kt").write_text(example("docs/guides/android.md", "ChurnUpdater", "kotlin"))
    sources += [_published_once.history.releases[0].folder / "clients/ChurnModel.kt", JVM / "App.kt", guide]

    # conda-forge's compiler expects its environment to be active, and the system's JDK may be older than its own.
    path = f"{kotlinc.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CONDA_PREFIX": str(kotlinc.parents[1])}

    def run(*command, given=None):
        done = subprocess.run(command, input=given, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    libraries = f"{folder / 'classes'}{os.pathsep}{ANDROID_JSON}"
    run("javac", f"-J{SHORT_RUN}", "-cp", ANDROID_JSON, "-d", folder / "classes", *JVM.glob("*.java"))
    run(kotlinc, f"-J{SHORT_RUN}", "-Werror", "-cp", libraries, "-include-runtime", "-d", folder / "app.jar", *sources)
    java = ["java", SHORT_RUN, "-cp", f"{folder / 'app.jar'}{os.pathsep}{libraries}", "-Dstdout.encoding=UTF-8"]
    java += [f"-Dpython={sys.executable}", f"-Druntime={JVM / 'runtime.py'}", "AppKt"]

    def start(do, **request):
        return json.loads(run(*java, given=json.dumps({"do": do, **request}, default=as_text)))

    return start


def as_text(value):
    return value.isoformat() if isinstance(value, datetime) else str(value)


def test_an_app_takes_an_update_refuses_a_bad_one_and_follows_a_rollback(app, rolling_out, tmp_path):
    project, (first, second) = rolling_out, rolling_out.history.releases
    rows = pd.read_csv(project.folder / "days/2024-03-04.csv")[:12]
    rows.loc[3, "signed up"], rows.loc[4, "plan"] = "1969-07-20 20:17:40", "東" * 100
    takes = python_client(first).takes_rollout
    early, late = (next(name for name in IDS if takes(name, 2, 10) == wanted) for wanted in (True, False))
    answers = {version: pytest.approx(expected_for(project, version, rows), abs=1e-3) for version in (1, 2)}
    assert expected_for(project, 1, rows) != answers[2]
    site = {path: path.read_bytes() for path in (project.folder / "site").rglob("*") if path.is_file()}

    def start(url, device=early):
        given = [arguments(row) for _, row in rows.iterrows()]
        return app("update", site=url, cache=tmp_path / device, device=device, release=first.folder, rows=given)

    def switched_to(version):
        return {"version": version, "answers": answers[version], "changes": [True, False], "error": None}

    def check_refused(said, version, message):
        assert (said["version"], said["answers"]) == (version, answers[version or 1])
        assert message in said["error"]

    flipped = bytearray(second.read("model.tflite"))
    flipped[len(flipped) // 2] ^= 1
    with served(project.folder / "site") as url:
        assert start(url, late) == switched_to(1)
        for content, name, with_checksum, message in [
            (flipped, "model", False, "checksum"),
            (first.read("known_answers.json"), "known_answers", True, "differs from its known answers"),
        ]:
            replace_published(project, content, name, with_checksum)
            check_refused(start(url), None, message)
            for path, original in site.items():
                path.write_bytes(original)
        assert start(url) == switched_to(2)
        check_refused(start(f"{url}gone"), 2, "manifest.json")
        assert project("rollback").status == 0
        assert start(url) == switched_to(1)
        [cached] = (tmp_path / early).iterdir()
        cached.write_bytes(cached.read_bytes()[:-1])
        check_refused(start(f"{url}gone"), None, "manifest.json")


def test_a_default_file_gives_pythons_answers_even_with_a_class_that_the_client_has_never_seen(app, table):
    rows = [arguments(row) for _, row in subscribers(2)[:20].iterrows()]
    model = python_client(table).ChurnModel.load(table.folder)
    said = app("predict a table", release=table.folder, rows=rows)
    assert said["classes"] == ["no", "yes", 'zz "$old" \\ */ 東京']
    np.testing.assert_allclose(said["answers"], [model.predict(**row).probabilities for row in rows], atol=1e-6)


def test_an_image_classifier_gives_pythons_answer(app, photos, tmp_path):
    pixels = np.asarray(picture("down", np.random.default_rng(1)))
    (tmp_path / "pixels").write_bytes(pixels.tobytes())
    said = app("predict an image", release=photos.folder, pixels=tmp_path / "pixels")
    expected = python_client(photos).ChurnModel.load(photos.folder).predict(image=pixels).probabilities
    assert said == {"answer": pytest.approx(expected, rel=1e-4, abs=0), "error": "Expected 768 values of uint8, got 5."}


def test_the_same_devices_take_a_rollout_as_in_python(app, table):
    takes, ids = python_client(table).takes_rollout, [*IDS[:9_900], *(f"{name} é🙂" for name in IDS[9_900:])]
    said = app("choose devices", ids=ids)
    assert said == {str(percent): [name for name in ids if takes(name, 2, percent)] for percent in (10, 50)}
    assert 900 <= len(said["10"]) <= 1100
    assert set(said["10"]) < set(said["50"])
