"""DataFrames, and functions that no module holds."""

import importlib
import shutil
import subprocess
import sys
import threading

import pytest

import nighttrain
from nighttrain.pipeline.prune import prune
from nighttrain.user_code import code_digest, load, running_user_code
from nighttrain.user_code.notebook import function_name
from tests.manual import example
from tests.project import ROOT, command, customers

CELL = """
import numpy as np
PLANS, LIMIT = {"basic", "plus", "pro"}, 70

class Clip:
    def __call__(self, values):
        return np.minimum(values, LIMIT)

def clip(values, again=True):
    return clip(values, False) if again else Clip()(values)

def prepare(frame):
    return frame[frame.plan.isin(PLANS)].assign(age=lambda rows: clip(rows.age))
"""


def run_cell(source, name="<cell 1>"):
    exec(compile(source, name, "exec"), names := {"__name__": "__main__"})
    return names


def pipeline_of(store, **data):
    return nighttrain.Pipeline(
        {"name": "churn", "task": "classification", "data": {"label": "left"} | data}, store=store
    )


@pytest.fixture(autouse=True)
def _in_the_notebooks_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manuals_notebook_is_reused_when_run_again_and_predicts_later(project):
    project.write("data.csv", customers())
    cell = example("docs/experiments.md", "def prepare")
    run_cell(cell)
    names = run_cell(f"\n\n{cell}", "<cell 2>")
    pipeline = names["pipeline"]
    assert len(list(project.folder.glob(".nighttrain/churn/artifacts/train/*"))) == 2
    table = pipeline.compare(1, "own")
    assert (table.columns[-1], table.iloc[1, -1].endswith(":build")) == ("model.function", True)

    project.write_spec()
    project.write("new.csv", "age,plan,spend\n75,pro,90\n200,pro,90\n")
    project.location = ".nighttrain"
    clipped, very_old = project.predict("new.csv")
    assert clipped == very_old
    shutil.rmtree("nighttrain_notebook")
    said = command("predict", "spec.yaml", "new.csv", "--output", "out.csv")
    assert (said.status, 'is the function "prepare" of a notebook' in said.err) == (2, True)


def test_caching_follows_the_frames_content_and_the_functions_variables(location):
    frame, names = customers(), run_cell(CELL)
    pipeline = pipeline_of(location, source=frame, prepare=names["prepare"])

    def is_reused(**settings):
        return pipeline.run(until="ingest", set=settings).stages["ingest"].cached

    assert [is_reused(), is_reused(), is_reused(data={"source": frame.copy(), "label": "left"})] == [False, True, False]
    assert is_reused(**{"data.source": frame.copy()})
    frame.loc[0, "spend"] += 1
    assert not is_reused()
    names["LIMIT"] = 60
    assert not is_reused()
    store = pipeline._store()
    prune(store, 10, False, "ann")
    assert (store.children("frames"), pipeline.run(until="ingest").rows.skipped) == ([], 0)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("import numpy", "# A comment.\nunused = 3\nimport numpy", True),
        ("70", "71", False),
        ('"pro"', '"max"', False),
        ("minimum", "maximum", False),
        ("again=True", "again=False", False),
        ("rows.age", "rows.spend", False),
    ],
)
def test_a_function_is_named_by_all_that_it_uses(tmp_path, old, new, is_same):
    first = function_name(run_cell(CELL)["prepare"], "data.prepare", tmp_path)
    second = function_name(run_cell(CELL.replace(old, new), "<cell 9>")["prepare"], "data.prepare", tmp_path)
    assert (first == second) == is_same


def test_another_session_gives_a_function_the_same_name(tmp_path):
    script = f"{CELL}\nimport pathlib, nighttrain.user_code.notebook as n\n"
    script += "print(n.function_name(prepare, 'data.prepare', pathlib.Path.cwd()))"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert other.stdout.strip() == function_name(run_cell(CELL)["prepare"], "data.prepare", tmp_path)


def test_a_module_that_the_function_uses_is_hashed_too_and_stays_imported(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    project.write("notebook_helpers.py", "def twice(value): return 2 * value\n")
    helpers = importlib.import_module("notebook_helpers")
    assert function_name(helpers.twice, "data.prepare", project.folder) == "notebook_helpers:twice"
    named = {"data.prepare": function_name(lambda value: helpers.twice(value) + 1, "data.prepare", project.folder)}
    before = code_digest(project.spec_path, named)
    project.write("notebook_helpers.py", "def twice(value): return value + value + 100\n")
    with running_user_code(project.spec_path, named):
        assert load(named["data.prepare"])(1) == 103
    assert code_digest(project.spec_path, named) != before
    assert sys.modules.pop("notebook_helpers") is helpers


def test_errors_name_the_key_or_the_cell(tmp_path, caplog):
    frame, lock, large = customers(300), threading.Lock(), bytes(11_000_000)
    with pytest.raises(nighttrain.SpecError, match=r"data\.label cannot be a DataFrame"):
        pipeline_of(tmp_path, source=frame, label=frame)
    with pytest.raises(nighttrain.SpecError, match=r"data\.prepare: .* cannot be sent to another process"):
        pipeline_of(tmp_path, source=frame, prepare=lambda rows: lock and rows).run()
    with pytest.raises(nighttrain.SpecError, match="uses 11 MB of the notebook's variables"):
        pipeline_of(tmp_path, source=frame, prepare=lambda rows: large and rows).run()
    broken = run_cell("def prepare(frame):\n    return frame['height']", "<cell 4>")["prepare"]
    with pytest.raises(nighttrain.NighttrainError, match=r"KeyError: 'height'\n  File .*, line 2, in prepare$"):
        pipeline_of(tmp_path, source=frame.rename_axis("id"), prepare=broken).run(until="ingest")
    assert 'index, "id", is left out' in caplog.text


@pytest.mark.slow
def test_a_keras_layer_of_the_notebook_is_trained_and_released(tmp_path):
    script = """
import keras, nighttrain
from tests.project import customers

class Scaled(keras.layers.Layer):
    def __init__(self, by, **others):
        super().__init__(**others)
        self.by = by

    def call(self, values):
        return values * self.by

def build(inputs, spec):
    return keras.Model(inputs, keras.layers.Dense(2)(Scaled(3.0)(keras.layers.Dense(16)(inputs))))

spec = {"name": "churn", "task": "classification", "data": {"source": customers(), "label": "left"}, "model": build}
pipeline = nighttrain.Pipeline(spec | {"train": {"epochs": 5}})
print(pipeline.run().outcome, pipeline.run().stages["train"].cached)
try:
    pipeline.run(set={"model": keras.Sequential()})
except nighttrain.SpecError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r}){script}"], capture_output=True, text=True
    )
    assert done.stdout.startswith("pushed True\nmodel.function: expected a function, got a Keras Sequential."), (
        done.stderr
    )
