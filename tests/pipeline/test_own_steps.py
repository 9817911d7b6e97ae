from pathlib import Path

import pytest

from nighttrain.pipeline.run import Run
from nighttrain.releases.promotion import promote
from tests.manual import example
from tests.project import text
from tests.releases.proposals import propose

FLOAT32 = {"quantization": "float32"}  # So that the same model is another release.


def test_the_manuals_check_blocks_a_release_with_its_message_and_its_action_runs_once_after_one(released, tmp_path):
    released.write("my_steps.py", example("docs/guides/own-code.md", "# my_steps.py"))
    push = example("docs/guides/own-code.md", "checks:", "yaml")["push"]
    push["actions"][0]["with"]["folder"] = str(tmp_path / "app")
    push["checks"][0]["with"]["most"] = 0.0001
    released.write_spec(push=push, export=FLOAT32)
    refused = released.run("--force")
    assert (refused["outcome"], released.history.current.version) == ("rejected", 1)
    assert refused["reasons"][0].startswith("The check fair says no: Accuracy differs by")
    assert "Accuracy differs by" in Path(refused["report"]).read_text()

    push["checks"][0]["with"]["most"] = 0.2
    released.write_spec(push=push, export=FLOAT32)
    pushed = released.run()
    assert (pushed["outcome"], list(pushed["stages"])[-4:]) == ("pushed", ["fair", "push", "copy_to_app", "report"])
    assert (tmp_path / "app/churn-2.tflite").read_bytes() == Path(pushed["release"]["tflite"]).read_bytes()
    report = Path(pushed["report"]).read_text()
    assert ("column = plan" in report, "from fair" in report, "churn-2.tflite" in report) == (True, True, True)
    assert "copy_to_app" not in released.run()["stages"]


CHAIN = """
import datetime, pathlib, keras, nighttrain

def build(inputs, spec):
    return keras.Model(inputs, keras.layers.Dense(16, activation="relu")(inputs))

@nighttrain.step
def one(data_date: datetime.date, out: nighttrain.Output) -> None:
    (out / "day").write_text(str(data_date))

def _read(folder):
    return (folder / "day").read_text()

@nighttrain.step
def two(folder: pathlib.Path) -> str:
    return _read(folder)

@nighttrain.step
def three(day: datetime.date) -> int:
    return day.year

@nighttrain.step(cache=False)
def always() -> None:
    pass
"""


def test_an_edit_reruns_that_step_and_what_follows_and_nothing_before_even_in_the_same_module(project):
    checks = [
        "own:one",
        {"function": "own:two", "with": {"folder": {"from": "one"}}},
        {"function": "own:three", "with": {"day": {"from": "two"}}},
        "own:always",
    ]
    project.customers(model={"function": "own:build"}, push={"checks": checks})

    def rerun(code):
        project.write("own.py", code)
        stages = project.run("--date", "2024-03-01", "--until", "always")["stages"]
        return [name for name, stage in stages.items() if not stage["cached"]][:-1]

    assert rerun(CHAIN)[-4:] == ["one", "two", "three", "always"]
    assert rerun(CHAIN + "# A comment.") == ["always"]
    assert rerun(CHAIN.replace(".read_text()", ".read_text().strip()")) == ["two", "three", "always"]


@pytest.mark.parametrize(
    ("code", "given", "status", "said"),
    [
        ("def f(): ...", {}, 2, "is not a step. Put @nighttrain.step above it"),
        ("@step\ndef f(a): ...", {"a": 1}, 2, "needs a type annotation on a"),
        ("@step\ndef f(a: int): ...", {}, 2, "needs a. Add it under `with`"),
        ("@step\ndef f(limit: int): ...", {"limt": 1}, 2, 'Did you mean "limit"?'),
        ("@step\ndef f(a: int): ...", {"a": "x"}, 2, 'cannot take "x" as a'),
        ("@step\ndef f(): return object()", {}, 2, "returns a object"),
        ("@step\ndef f(): 1 / 0", {}, 1, 'own.py", line 3'),
        ("@step\ndef f(): assert 1 > 2, 'too low'", {}, 0, "The check f says no: too low"),
        ("@step\ndef f(): return False", {}, 0, "The check f says no: It returned False."),
    ],
)
def test_a_wrong_or_failing_check_says_why_and_releases_nothing(released, code, given, status, said):
    released.write("own.py", f"from nighttrain import step\n{code}")
    released.write_spec(push={"checks": [{"function": "own:f", "with": given}]})
    assert said in text(released.run(status=status))
    assert released.history.current.version == 1


def test_an_action_that_fails_leaves_the_release_and_says_so(released):
    released.write("own.py", "from nighttrain import step\n@step\ndef ship(): raise OSError('no route')")
    released.write_spec(push={"actions": "own:ship", "approval": True}, export=FLOAT32)
    said = released("run", "--approve")
    assert (said.status, "Failed after release 2 was made" in said.err, "no route" in said.err) == (1, True, True)


@pytest.mark.parametrize(
    ("checks", "said"),
    [
        (["a:f", "b:f"], 'two steps are named "f"'),
        (["a:train"], "the name of a stage"),
        ([{"function": "a:f", "with": {"x": {"from": "g"}}}], 'from "g"'),
    ],
)
def test_steps_that_cannot_be_told_apart_or_fed_are_refused_with_the_spec(project, checks, said):
    project.customers(push={"checks": checks})
    assert said in project("check").err


def test_an_action_is_left_out_once_its_release_is_no_longer_current(released):
    released.write("own.py", "from nighttrain import step\n@step\ndef ship(): raise OSError('an old model went out')")
    released.write_spec(push={"actions": "own:ship"})
    first = Run.find(released.store, released.history.current.entry.run_id)
    promote(released.store, propose(released.store, "later", night=100, force=True))
    step = first.execute(released.spec, "ship")
    assert step.result.warnings == ["The action ship was left out: release 1 is no longer current."]
