"""Rollback, fetch, lineage, prune, adopt and backtest, on real models."""

import hashlib
import tarfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from nighttrain.pipeline.run import Run
from nighttrain.releases.promotion import promote
from nighttrain.spec import load_spec
from nighttrain.store.run_keys import RECORD
from nighttrain.worker import TENSORFLOW
from tests.project import STAGES, Project, customers, text
from tests.releases.proposals import propose

SECOND = ("--date", "2024-03-02", "--set", "train.seed=1", "--set", "evaluate.tolerance=0.1")


def test_a_withdrawn_model_stays_out_unless_forced_and_serving_always_counts_up(released):
    released.write_spec(push={"serving_dir": "serving"})
    assert released.run()["outcome"] == "unchanged"
    assert released.run(*SECOND)["outcome"] == "pushed"
    assert released("rollback").status == 0
    assert [(r["version"], r["withdrawn"]) for r in released("releases", "--json").json["releases"]] == [
        (1, False),
        (2, True),
    ]
    again = released.run(*SECOND)
    assert (again["outcome"], again["baseline"]["version"]) == ("rejected", 1)
    assert "was release 2, which was rolled back" in text(again)
    assert (released("rollback").status, released("rollback", "--to", 2).status) == (2, 2)
    assert released.run(*SECOND, "--force")["release"]["version"] == 3
    served = {
        path.parents[1].name: path.read_text().split(",")[0]
        for path in released.folder.glob("serving/*/assets.extra/release.txt")
    }
    assert served == {"1": "release 1", "2": "release 2", "3": "release 1", "4": "release 3"}


def paused_before_push(project, day, **overrides):
    spec, run = load_spec(project.spec_path, overrides), Run.start("churn", project.store, date.fromisoformat(day))
    for stage in STAGES[:-2]:
        assert run.execute(spec, stage).result.outcome is None
    return lambda: (run.execute(spec, "push"), run.report())[1]


def test_a_run_that_was_overtaken_compares_the_two_files_or_stands_down(project):
    project.write("data.csv", customers(4000))
    project.write_spec({"split": {"test": 0.4}})
    weak = paused_before_push(
        project, "2024-03-02", **{"model.hidden": [], "train.epochs": 1, "train.learning_rate": 0.01}
    )
    backfill = paused_before_push(project, "2024-02-01", **{"train.seed": 2})
    equal = paused_before_push(project, "2024-03-02", **{"train.seed": 1, "evaluate.tolerance": 0.02})
    assert project.run("--date", "2024-03-01")["outcome"] == "pushed"
    results = [weak(), backfill(), equal()]
    assert [result.outcome for result in results] == ["rejected", "superseded", "pushed"]
    assert "for the current file (release 1): a loss of" in results[0].reasons[1]
    assert "Release 1 became current during this run" in results[2].reasons[0]


def test_fetch_verifies_every_file_and_touches_nothing_else(released):
    target, release = released.folder / "app/assets", released.history.current
    assert released("fetch", "--output", target).status == 0
    (target / "notes.txt").write_text("mine")
    assert released("fetch", "--output", target).status == 0
    assert ((target / "notes.txt").read_text(), (target / "labels.txt").read_text()) == ("mine", "no\nyes\n")
    assert released("fetch", "--output", released.folder).status == 2
    (release.folder / "labels.txt").write_text("yes\nno\n")
    said = released("fetch", "--output", target)
    assert (said.status, (target / "labels.txt").read_text()) == (1, "no\nyes\n")
    assert "differs from its checksum" in said.err


def test_lineage_leads_back_to_files_settings_and_libraries(released):
    lineage = yaml.safe_load(released("lineage").out)
    digest = hashlib.sha256((released.folder / "data.csv").read_bytes()).hexdigest()
    assert lineage["sources"] == [{"name": "data.csv", "digest": digest, "rows": 1500, "skipped": 0}]
    assert (lineage["spec"]["train"]["epochs"], lineage["libraries"]["tensorflow"][:2]) == (3, "2.")
    assert "does not exist" in released("lineage", "--version", 9).err


def test_prune_after_thirty_releases_keeps_what_is_needed_and_what_a_live_run_uses(released):
    store = released.store
    released.write("data.csv", customers(seed=7))
    abandoned = Run.start("churn", store, date(2024, 3, 2))
    abandoned.execute(released.spec, "ingest")
    old = abandoned.record.model_copy(update=dict.fromkeys(["started", "updated"], datetime.now(UTC) - timedelta(15)))
    store.replace(f"{old.key}/{RECORD}", old.to_bytes())
    for number in range(29):
        promote(store, propose(store, f"run{number}", 100 + number))
    released.write("data.csv", customers(seed=8))
    live = Run.start("churn", store, date(2024, 3, 2))
    for stage in ("ingest", "validate"):
        live.execute(released.spec, stage)

    before = store.sizes("")
    assert "Would remove" in released("prune", "--keep", 0, "--dry-run").out
    assert store.sizes("") == before
    assert released("prune", "--keep", 0).status == 0
    assert [release["version"] for release in released("releases", "--json").json["releases"]] == [1, 29, 30]
    assert len(store.children("releases")) == 4
    assert store.sizes(old.results["ingest"].key) == {}
    assert {name for name in before if name.startswith("runs/")} <= store.sizes("").keys()
    assert released.ingest("2024-03-02").cached
    for stage in ("train", "evaluate"):
        live.execute(released.spec, stage)
    assert released("rollback").status == 0


def _save_their_model(folder, kind):
    """The rule that made the labels, as people export models."""
    import tensorflow as tf

    def score(age, spend, basic):
        return 6 * ((spend - 50) / 15 - (age - 49) / 18 + basic - 0.3)

    def named(age, plan, spend):
        logit = score(tf.cast(age, tf.float32), spend, tf.cast(plan == "basic", tf.float32))
        return {"logits": tf.concat([logit, 0 * logit], 1)}

    def vector(x):
        return tf.sigmoid(score(x[:, :1], x[:, 1:], 0.33))

    module = tf.Module()
    specs = [
        tf.TensorSpec([None, 1], dtype, name)
        for name, dtype in (("age", tf.int64), ("plan", tf.string), ("spend", tf.float32))
    ]
    module.serve = tf.function(named, specs) if kind == "named" else tf.function(vector, [tf.TensorSpec([1, 2])])
    tf.saved_model.save(module, str(folder / "theirs"), {"serving_default": module.serve})
    if kind == "vector":
        (folder / "theirs.tflite").write_bytes(
            tf.lite.TFLiteConverter.from_saved_model(str(folder / "theirs")).convert()
        )


@pytest.mark.parametrize(
    ("kind", "model", "options"), [("named", "theirs", ["--classes", "yes,no"]), ("vector", "theirs.tflite", [])]
)
def test_an_adopted_model_that_is_better_gets_night_one_rejected(project, kind, model, options):
    project.write("data.csv", customers(4000))
    project.write_spec({"split": {"test": 0.4}})
    TENSORFLOW.call(_save_their_model, project.folder, kind)
    adopt = ("adopt", project.folder / model, "--date", "2024-02-01")
    misread = project(*adopt, "--classes", "no,yes" if options else "yes,no")
    assert (misread.status, project.history.current) == (3, None), misread.err
    said = project(*adopt, *options)
    assert said.status == 0, said.err
    assert project(*adopt, *options).status == 2
    assert (
        np.mean(
            [row["prediction"] for row in project.predict("data.csv", "--runtime", "tflite")] == customers(4000)["left"]
        )
        > 0.85
    )

    weak = project.run("--set", "model.hidden=[]", "--set", "train={epochs: 1, learning_rate: 0.002}")
    assert (weak["outcome"], weak["baseline"]["version"]) == ("rejected", 1)
    assert "for the baseline (release 1): a loss of" in text(weak)
    assert project.run("--set", "evaluate.tolerance=0.03")["release"]["version"] == 2


def test_a_backtest_shows_retraining_ahead_under_drift_and_leaves_the_store_alone(project):
    days = pd.date_range("2024-01-01", periods=40).repeat(50)
    rows = customers(2000).assign(day=days, left=lambda r: r["spend"] + np.where(days > "2024-01-12", 40, 0))
    project.write("data.csv", rows)
    data = {"date_column": "day", "drop": ["day"], "window_days": 10, "split": {"by": "time", "test_days": 2}}
    project.write_spec(data, task="regression", push={"serving_dir": "serving"})
    said = project(
        "backtest",
        "--from",
        "2024-01-10",
        "--to",
        "2024-01-30",
        "--every",
        10,
        "--output",
        project.folder / "page.html",
        "--json",
    )
    nights = said.json["nights"]
    assert [(night["data_date"], night["rows"]) for night in nights] == [
        ("2024-01-10", 500),
        ("2024-01-20", 500),
        ("2024-01-30", 500),
    ]
    assert nights[-1]["score"] < 10 < 30 < nights[-1]["first_release_score"]
    assert "<svg" in (project.folder / "page.html").read_text()
    assert {path.name for path in project.folder.iterdir()} == {"data.csv", "spec.yaml", "page.html"}


def test_a_store_of_format_version_1_opens_whole(tmp_path):
    with tarfile.open(Path(__file__).with_name("store_v1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
    assert [(r["version"], r["withdrawn"]) for r in project("releases", "--json").json["releases"]] == [
        (1, False),
        (2, True),
    ]
    assert project("fetch", "--output", tmp_path / "fetched").status == project("lineage").status == 0
    expected = pd.read_csv(tmp_path / "expected.csv")
    for runtime in ("savedmodel", "tflite"):
        answers = pd.DataFrame(project.predict("data.csv", "--runtime", runtime))
        assert answers["probability"].astype(float).tolist() == pytest.approx(
            expected["probability"].tolist(), abs=1e-4
        )
    result = project.run("--set", "train.seed=5", "--set", "train.warm_start=true", "--set", "evaluate.tolerance=0.2")
    assert (result["outcome"], result["baseline"]["version"], result["release"]["version"]) == ("pushed", 1, 3)
    assert "Left out" not in text(result)  # Its rows still hash into the splits that they had.
    page = Path(project.store.uri("history.html")).read_text()
    assert (page.count('class="tag pushed"'), page.count('class="tag withdrawn"')) == (2, 1)
    assert project("prune").status == 0
