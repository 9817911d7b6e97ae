"""The web UI in headless Chromium. NIGHTTRAIN_SCREENSHOTS names a folder in which to keep what it showed."""

import os
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from nighttrain.pipeline.approval import pending_digest
from nighttrain.pipeline.run import Run
from tests.programs import launch_chromium
from tests.project import customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

expect.set_options(timeout=120_000)


@pytest.fixture
def page(scheduler):
    """Logged in through the form."""
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(
            base_url=scheduler.airflow.url, viewport={"width": 1500, "height": 950}, timezone_id="UTC"
        )
        page.set_default_timeout(120_000)
        page.goto("/")
        sign_in(page, scheduler)
        expect(page.get_by_role("link", name="Dags").first).to_be_visible()
        yield page
        shoot(page, "last")


def sign_in(page, scheduler):
    page.locator("input[name=username]").fill("admin")
    page.locator("input[name=password]").fill(scheduler.airflow.password)
    page.get_by_role("button", name="Sign in").click()


def shoot(page, name):
    if folder := os.environ.get("NIGHTTRAIN_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder) / f"{name}.png")


def test_trigger_with_a_parameter_approve_read_the_report_download_the_file_and_start_a_backfill(scheduler, page):
    month = (datetime.now(UTC).month + 5) % 12 + 1  # Its one night in the year is far from today.
    files = {f"days/2024-03-{day:02d}.csv": customers(300, day) for day in range(1, 6)}
    project = scheduler.add(
        "customer_churn",
        files,
        data={"source": "days/{date}.csv"},
        push={"approval": True},
        schedule=f"0 2 1 {month} *",
    )
    scheduler.unpause("customer_churn")

    page.goto("/dags/customer_churn")
    page.get_by_role("button", name="Trigger").first.click()
    page.locator("#element_data_date").fill("2024-03-05")
    page.get_by_role("button", name="Settings for this run only").click()
    page.locator("input[name=element_epochs]").fill("4")
    page.locator("input[name=element_epochs]").blur()
    shoot(page, "trigger")
    page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    (run,) = scheduler.wait(lambda: scheduler.runs("customer_churn"))
    run.reaches("approve", "awaiting_input")
    assert project.history.current is None

    page.goto(f"/dags/customer_churn/runs/{run.id}/tasks/approve/required_actions")
    expect(page.get_by_text("Release customer_churn with data up to 2024-03-05?").first).to_be_visible()
    expect(page.get_by_text("for the trivial model").first).to_be_visible()
    shoot(page, "approve")
    request, tab = page.url, page.frame_locator("iframe")
    page.goto(page.get_by_role("link", name="Open the report").get_attribute("href"))
    expect(page.get_by_role("heading", name="Pending")).to_be_visible()
    page.goto(request)
    page.get_by_role("button", name="Approve").click()
    assert (run.finished().state, run.result["outcome"]) == ("success", "pushed")
    manifest = project.history.current.manifest
    assert (manifest.approved_by, manifest.model.settings["epochs"]) == ("admin", 4)
    assert run.result["stages"]["ingest"]["path"] == project.store.uri(project.ingest("2024-03-05").key)

    page.goto(run.links("evaluate")["Report"])
    expect(page.get_by_role("heading", name="Pushed release 1")).to_be_visible()
    page.goto(f"/dags/customer_churn/runs/{run.id}/plugin/nighttrain-run")
    expect(tab.get_by_role("heading", name="Pushed release 1")).to_be_visible()
    shoot(page, "report")

    board = run.links("train")["TensorBoard"]
    page.goto(board)
    expect(page).to_have_title("TensorBoard")
    trainings = f"{scheduler.airflow.tensorboard_url}/data/runs"
    scheduler.wait(lambda: board.partition("runFilter=")[2].partition("#")[0] in page.request.get(trainings).text())

    run.clear("approve")
    assert run.finished().result["reasons"][0] == "admin approved it."

    page.goto("/dags/customer_churn")
    page.locator("a[href='/dags/customer_churn/plugin/nighttrain']").click()
    expect(tab.get_by_text("Release 1 is current")).to_be_visible()
    expect(tab.get_by_role("row").filter(has_text=run.id)).to_contain_text("admin approved it.")
    shoot(page, "releases")
    with page.expect_download() as download:
        tab.get_by_role("link", name="Download model.tflite").click()
    assert download.value.path().read_bytes() == Path(run.result["release"]["tflite"]).read_bytes()

    page.get_by_role("button", name="Trigger").first.click()
    page.get_by_role("dialog").get_by_text("Backfill", exact=True).click()
    for position, day in enumerate(("2018/01/01", "2020/12/31")):
        page.get_by_test_id("datetime-input").nth(position).click()
        page.get_by_placeholder("YYYY/MM/DD").fill(day)
        page.get_by_text("Date Range").click()
        expect(page.get_by_placeholder("YYYY/MM/DD")).to_have_count(0)
    expect(page.get_by_text(re.compile("3 runs will be triggered"))).to_be_visible()
    expect(page.get_by_text("Leave it empty in a backfill")).to_be_visible()
    page.get_by_role("button", name='in a backfill, tick "Override parameters"').click()
    page.locator("input[name=element_epochs]").fill("2")
    page.get_by_text("Override parameters on existing runs", exact=True).click()
    shoot(page, "backfill")
    page.get_by_role("button", name="Run Backfill").click()
    scheduler.wait(lambda: len(scheduler.runs("customer_churn")) == 4)
    filled = [r.finished() for r in scheduler.runs("customer_churn") if r.id.startswith("backfill")]
    days = [str(date(year, month, 1) - timedelta(1)) for year in (2018, 2019, 2020)]
    assert sorted(r.result["data_date"] for r in filled) == days
    assert [r.about["conf"]["epochs"] for r in filled] == [2, 2, 2]
    planned = scheduler.parse_again("customer_churn")["next_dagrun_run_after"]
    assert datetime.fromisoformat(planned) > datetime.now(UTC)
    assert (len(scheduler.runs("customer_churn")), project.history.current.version) == (4, 1)


def test_a_runs_tab_follows_it_through_a_repair_and_a_mark_as_failed_and_the_history_has_every_run(scheduler, page):
    gate = {"tolerance": 0.3, "limits": {"accuracy": {"min": 0.25}}}
    project = scheduler.add("mornings", push={"approval": True}, evaluate=gate)
    project.run("--approve")
    project.write("data.csv", customers(seed=1))
    refused = Run.find(project.store, project.run()["run_id"])  # The DAG reuses this run's work.
    refused.answer(pending_digest(refused.record), granted=False, by="ben")
    refused.execute(project.spec, "push")
    refused.report()

    project.write("data.csv", customers(seed=1).drop(columns="spend"))
    run, tab = scheduler.start("mornings"), page.frame_locator("iframe")
    page.goto(f"/dags/mornings/runs/{run.id}/plugin/nighttrain-run")  # The page is not loaded again below.
    expect(tab.get_by_role("heading", name="Stopped")).to_be_visible()
    assert run.finished().states["validate"] == "failed"

    project.write("data.csv", customers(seed=1))
    scheduler.api("PATCH", "dags/mornings", {"is_paused": True})  # Otherwise the run could end between two refreshes.
    run.clear("validate")
    expect(tab.get_by_role("heading", name="In progress")).to_be_visible()
    expect(tab.get_by_role("row", name="ingest")).to_contain_text("done")
    expect(tab.get_by_text("The DAG is paused")).to_be_visible()
    scheduler.unpause("mornings")
    # All of the work is reused, so the page may go straight from its progress to the report.
    expect(tab.get_by_role("row", name="validate")).to_contain_text(re.compile("done|reused"))
    shoot(page, "progress")
    run.reaches("approve", "awaiting_input")
    expect(tab.get_by_role("heading", name="Pending")).to_be_visible()
    expect(tab.get_by_text("ben refused this same model")).to_be_visible()

    run.mark_failed()
    expect(tab.get_by_text("admin ended this run by marking it as failed.")).to_be_visible()
    assert run.finished().state == "failed"
    scheduler.api("DELETE", run.path)

    page.goto("/dags/mornings")
    page.get_by_role("button", name="Dag Docs").click()
    expect(page.get_by_text("accuracy at least 0.25")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Trigger").first.click()
    page.locator("#element_data_date").fill("2999-01-01")
    page.get_by_role("button", name="Settings for this run only").click()
    page.locator("input[name=element_learning_rate]").press_sequentially("1e-7")
    page.locator("input[name=element_learning_rate]").blur()
    page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    (future,) = scheduler.wait(lambda: scheduler.runs("mornings"))
    assert float(future.finished().about["conf"]["learning_rate"]) == 1e-7

    page.goto("about:blank")  # Without its cookies, Airflow's page would go to the login and abort the next visit.
    page.context.clear_cookies()
    page.goto(f"/nighttrain/dags/mornings/runs/{future.id}")
    sign_in(page, scheduler)
    expect(page.get_by_role("heading", name="Stopped")).to_be_visible()
    page.get_by_role("link", name="history").click()
    rows = page.get_by_role("row")
    expect(rows.filter(has_text=future.id)).to_contain_text(
        re.compile(r"\d\d:\d\d manual.*2999-01-01 is after today", re.DOTALL)
    )
    expect(rows.filter(has_text=run.id)).to_contain_text(re.compile("failed.*admin ended this run", re.DOTALL))
    shoot(page, "history")
