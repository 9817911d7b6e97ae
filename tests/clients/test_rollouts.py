"""Rollouts over several real nights."""

import json

import numpy as np

from nighttrain.releases import scoring
from nighttrain.tasks.base.outputs import take
from tests.clients.conftest import subscribers
from tests.project import text


def offered(project):
    contract = json.loads((project.folder / "site/manifest.json").read_bytes())["contracts"]["1"]
    return contract["stable"]["version"], contract["next"] and (
        contract["next"]["version"],
        contract["next"]["percent"],
    )


def test_a_rollout_moves_one_step_for_each_later_data_date(rolling_out):
    project = rolling_out
    project.run("--date", "2024-03-04", "--until", "evaluate")
    assert offered(project) == (1, (2, 10))
    result = project.run("--date", "2024-03-04")
    assert "Release 2 is published to 50% of devices" in text(result)
    assert "Release 3 waits for the rollout of release 2" in text(result)
    for day in ("2024-03-04", "2024-03-03"):
        project.run("--date", day)
        assert offered(project) == (1, (2, 50))
    project.run("--date", "2024-03-05")
    assert offered(project) == (2, (4, 10))
    assert "current, on 10% of devices" in project("releases").out
    assert "halted" in project("rollout", "--percent", "0").out
    assert offered(project) == (2, None)


def test_a_release_that_is_clearly_worse_than_the_stable_one_on_the_new_days_is_halted(rolling_out, monkeypatch):
    """Release 2 is made to answer for the wrong rows, as if the new days had broken it alone."""
    real = scoring.release_runner

    def runner(release, runtime):
        run = real(release, runtime)
        return (lambda feed: take(run(feed), np.s_[::-1])) if (release.version, runtime) == (2, "tflite") else run

    monkeypatch.setattr(scoring, "release_runner", runner)
    result = rolling_out.run("--date", "2024-03-04", "--set", "monitor.on_drop=stop", status=3)
    assert "The rollout of release 2 is halted" in text(result, "warnings")
    assert offered(rolling_out) == (1, None)


def test_a_drop_of_the_live_score_holds_a_rollout_back(rolling_out):
    rows = subscribers(4)
    rolling_out.write("days/2024-03-04.csv", rows.assign(left=rows.left.sample(frac=1, random_state=0).to_numpy()))
    result = rolling_out.run("--date", "2024-03-04", "--set", "evaluate.limits={accuracy: {min: 1}}")
    assert "stays where it is, because the live score has dropped" in text(result, "warnings")
    assert offered(rolling_out) == (1, (2, 10))


def test_neither_a_stopped_feed_nor_a_backfill_of_a_missed_day_moves_a_rollout(rolling_out):
    never = ("--set", "evaluate.limits={accuracy: {min: 1}}")
    rolling_out.run("--date", "2024-03-05", "--until", "monitor")
    rolling_out.run("--date", "2024-03-04", *never)
    assert offered(rolling_out) == (1, (2, 10))
    rolling_out.run("--date", "2024-03-05", *never)
    assert "there are no new rows" in text(rolling_out.run("--date", "2024-03-06", *never), "warnings")
    assert offered(rolling_out) == (1, (2, 50))
    assert "Apps of contract 1 get release 1." in rolling_out("rollback").out
