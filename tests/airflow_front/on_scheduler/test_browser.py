"""The web UI in headless Chromium. NIGHTTRAIN_SCREENSHOTS names a folder in which to keep what it showed."""

import os
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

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
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(scheduler.airflow.password)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("link", name="Dags").first).to_be_visible()
        yield page
        shoot(page, "last")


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
    expect(tab.get_by_role("heading", name="Pending")).to_be_visible()
    shoot(page, "report")
    page.goto(request)
    page.get_by_role("button", name="Approve").click()
    assert (run.finished().state, run.result["outcome"]) == ("success", "pushed")
    manifest = project.history.current.manifest
    assert (manifest.approved_by, manifest.model.settings["epochs"]) == ("admin", 4)
    assert run.result["stages"]["ingest"]["path"] == project.store.uri(project.ingest("2024-03-05").key)

    page.goto(run.links("evaluate")["Report"])
    expect(tab.get_by_role("heading", name="Pushed release 1")).to_be_visible()

    page.goto("/dags/customer_churn")
    page.get_by_role("link", name="Nighttrain").or_(page.get_by_role("tab", name="Nighttrain")).last.click()
    expect(tab.get_by_text("Release 1 is current")).to_be_visible()
    shoot(page, "releases")
    with page.expect_download() as download:
        tab.get_by_role("link", name="Download model.tflite").click()
    assert download.value.path().read_bytes() == Path(run.result["release"]["tflite"]).read_bytes()

    page.get_by_role("button", name="Trigger").first.click()
    page.get_by_role("dialog").get_by_text("Backfill", exact=True).click()
    for position, day in enumerate(("2020/01/01", "2020/12/31")):
        page.get_by_test_id("datetime-input").nth(position).click()
        page.get_by_placeholder("YYYY/MM/DD").fill(day)
        page.get_by_text("Date Range").click()
        expect(page.get_by_placeholder("YYYY/MM/DD")).to_have_count(0)
    expect(page.get_by_text(re.compile("1 run will be triggered"))).to_be_visible()
    shoot(page, "backfill")
    page.get_by_role("button", name="Run Backfill").click()
    (filled,) = scheduler.wait(lambda: [r for r in scheduler.runs("customer_churn") if r.id.startswith("backfill")])
    assert filled.finished().result["data_date"] == str(date(2020, month, 1) - timedelta(1))
