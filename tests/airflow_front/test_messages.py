"""The messages that people get by mail and on Slack."""

import pytest

from tests.airflow_front.direct import DirectRun
from tests.project import customers

NOTIFY = {"email": "team@example.com", "slack": "team_slack", "outcomes": ["stopped"], "stale_days": 2}


@pytest.fixture
def daily(project):
    project.write("days/2024-03-01.csv", customers())
    project.write_spec({"source": "days/{date}.csv"}, report={"notify": NOTIFY})
    return project


def test_each_channel_gets_a_chosen_outcome_once_although_the_report_is_retried(daily, mail, slack):
    daily.write("days/2024-03-02.csv", "{{ 7 * 7 }} <b>&,left\n1,no\n")
    slack.fail("post", 500)
    run = DirectRun(daily, {"data_date": "2024-03-02"}).proceed()
    assert (run.states["ingest"], run.states["report"], run.tries["report"]) == ("failed", "success", 2)
    assert (mail.subjects, len(slack.texts)) == (["churn, 2024-03-02: Stopped: nothing was released"], 1)
    link = f"http://localhost:8080/nighttrain/dags/churn/runs/{run.id}"
    body = mail.messages[0].get_body().get_content()
    assert "expected the column &quot;age&quot;" in body
    assert f'<a href="{link}">' in body
    assert f"<{link}|Open the report>" in slack.texts[0]
    assert f"<http://localhost:8080/dags/churn/runs/{run.id}|Open the run in Airflow>" in slack.texts[0]


def test_other_outcomes_are_told_only_once_the_newest_row_of_the_release_is_stale(daily, mail, slack):
    """The release has the data date of 2 March, and its newest row is of 1 March."""
    runs = [DirectRun(daily, {"data_date": f"2024-03-0{day}"}).proceed() for day in (2, 3, 4)]
    assert [run.result["outcome"] for run in runs] == ["pushed", "unchanged", "unchanged"]
    assert mail.subjects == ["churn, 2024-03-04: Unchanged: release 1 stays (stale)"]
    (posted,) = slack.texts
    assert "Release 1 is stale: its data is 3 days old." in posted


def test_a_crash_is_told_although_no_outcome_was_chosen(project, mail, slack):
    project.write("broken.py", "def build(inputs, spec):\n    raise RuntimeError('no such layer')\n")
    project.customers(model={"function": "broken:build"}, report={"notify": NOTIFY | {"outcomes": []}})
    DirectRun(project, {"data_date": "2024-03-01"}).proceed()
    assert mail.subjects == ["churn, 2024-03-01: Failed: nothing was released"]
    assert "no such layer" in slack.texts[0]
