"""`nighttrain status`, and a rollback as each page shows it."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from nighttrain.pipeline.run import Run
from nighttrain.pipeline.status import read_status
from nighttrain.releases.history import roll_back
from nighttrain.releases.promotion import promote
from nighttrain.store import open_store
from tests.project import command, customers
from tests.releases.proposals import propose

YESTERDAY = datetime.now(UTC).date() - timedelta(1)


def test_pipelines_that_need_attention_come_first_and_a_damaged_one_hides_no_other(released):
    """The release's data date is long past. Undated data is fresh as long as it gives the same model."""
    spec = released.spec_path.read_text()
    for name in ("broken", "a_new_one", "damaged"):
        released.write(f"{name}.yaml", spec.replace("churn", name).replace("data.csv", "absent.csv"))
    command("run", released.folder / "broken.yaml", "--store", released.location)
    released.write("store/damaged/releases/log/000001.json", "{")

    def status():
        return command("status", released.folder, "--store", released.location, "--json").json["pipelines"]

    age = (datetime.now(UTC).date() - date(2024, 3, 1)).days
    assert [(each["pipeline"], each["attention"]) for each in status()] == [
        ("damaged", ["it cannot be read"]),
        ("broken", ["the last run stopped"]),
        ("churn", [f"its data is {age:,} days old"]),
        ("a_new_one", []),
    ]
    assert released.run()["outcome"] == "unchanged"
    churn = status()[-1]
    assert (churn["attention"], churn["data_age_days"], churn["release"]["version"]) == ([], 1, 1)
    assert "absent.csv" in command("status", released.folder, "--store", released.location).out


def test_an_approval_waits_until_it_is_given_and_a_backfill_does_not_hide_last_night(released):
    released.write("data.csv", customers(seed=1))
    released.write_spec(push={"approval": True})
    pending = released.run()
    released.run("--date", "2024-02-01", "--until", "ingest")
    [status] = released("status", "--json").json["pipelines"]
    assert (status["approvals"], status["last_run"]["outcome"]) == ([pending["run_id"]], "pending")
    released.run("--approve")
    assert released("status", "--json").json["pipelines"][0]["approvals"] == []


@pytest.mark.parametrize("nights", [3, 30])
def test_a_status_costs_three_reads_however_many_nights_there_were_and_is_never_out_of_date(gcs, nights):
    store = open_store(gcs.new_bucket(), "p")
    for night in (1, 2):
        promote(store, propose(store, f"run{night}", night))
    for night in range(nights):
        run = Run.start("p", store, YESTERDAY - timedelta(night))
        run.record.model_copy(update={"reported": True}).save(store)
    run.report()
    gcs.requests.clear()
    assert read_status(store, "p").release.version == 2
    assert (gcs.count("download"), gcs.count("list")) == (3, 0)
    roll_back(store, None, "ann")  # As if the command had been killed straight afterwards.
    assert read_status(store, "p").release.version == 1


def test_every_page_shows_a_withdrawal_with_who_when_and_why(released):
    released.write("data.csv", customers(seed=1))
    reports = [Path(released.run()["report"]) for _ in ("pushed", "unchanged")]
    assert released("rollback", "--reason", "It <b>crashes</b> the app.").status == 0
    said = "Release 2 was withdrawn by"
    history = Path(released.store.uri("history.html"))
    for page in (*reports, history):
        content = page.read_text()
        assert (said in content, "It &lt;b&gt;crashes" in content, 'class="box pushed' in content) == (
            True,
            True,
            False,
        )
    assert "already the current release" not in history.read_text()
    assert f"on {datetime.now(UTC).date()}" in released("releases").out


def test_a_run_that_is_cleared_after_its_release_was_withdrawn_shows_how_it_ended_then(released):
    released.write("data.csv", customers(seed=1))
    pushed = released.run()
    released("rollback")
    cleared = Run.start("churn", released.store, date.fromisoformat(pushed["data_date"]), run_id=pushed["run_id"])
    cleared.execute_all(released.spec)
    assert cleared.report().outcome == "rejected"
    rows = Path(released.store.uri("history.html")).read_text().split("<tr>")
    assert [">rejected<" in row for row in rows if f">{pushed['run_id']}<" in row] == [True]
