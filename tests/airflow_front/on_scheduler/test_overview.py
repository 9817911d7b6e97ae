"""The overview and the actions, in a browser and through REST. The stores are filled in this process."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from nighttrain.cli.embedded import EmbeddedAirflow
from tests.airflow_front.on_scheduler.test_browser import page, shoot  # noqa: F401 - page is a fixture
from tests.monitoring.conftest import DAILY, drifted
from tests.project import customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


@pytest.fixture(scope="module")
def rolling(scheduler):
    """Release 1 is stable, release 2 is on 10% of devices, and the live score has dropped."""
    files = {f"days/2024-03-0{day}.csv": customers(500, day) for day in (1, 2, 3)} | {"days/2024-03-04.csv": drifted(4)}
    project = scheduler.add("rolling", files, data=DAILY, push={"publish": {"to": "site", "rollout": [10, 100]}})
    for day in (2, 3):
        assert project.run("--date", f"2024-03-0{day}", "--set", "evaluate.tolerance=0.2")["outcome"] == "pushed"
    project.run("--date", "2024-03-04", "--set", "validate.on_drift=stop", status=3)
    return project


def next_release(project):
    begun = json.loads((project.folder / "site/manifest.json").read_bytes())["contracts"]["1"]["next"]
    return begun and (begun["version"], begun["percent"])


def test_an_action_needs_a_login_a_reason_and_airflows_own_page_or_a_token(scheduler, rolling):
    url = scheduler.airflow.url
    login = {"username": "admin", "password": scheduler.airflow.password}
    token = httpx.post(f"{url}/auth/token", json=login, timeout=60).json()["access_token"]

    def post(path, headers, **body):
        return httpx.post(f"{url}/nighttrain/dags/rolling/{path}", headers=headers, timeout=60, **body)

    cookie, bearer = {"Cookie": f"_token={token}"}, {"Authorization": f"Bearer {token}"}
    assert post("rollback", {}, json={"reason": "Why not"}).status_code == 401
    for other_site in ({}, {"Origin": "https://example.com"}, {"Origin": url, "Sec-Fetch-Site": "same-site"}):
        assert post("rollback.html?to=1", cookie | other_site, data={"reason": "Why not"}).status_code == 403
    assert post("rollback", bearer, json={"reason": " "}).status_code == 422
    assert post("rollback", bearer, json={"to": 9, "reason": "Why not"}).status_code == 409
    assert rolling.history.current.version == 2
    assert "20% of devices" in post("rollout", bearer, json={"percent": 20, "reason": "It looks fine"}).json()["detail"]
    assert next_release(rolling) == (2, 20)
    listed = httpx.get(f"{url}/nighttrain/status", headers=bearer, timeout=60).json()["pipelines"]
    assert "the live score has dropped" in next(each for each in listed if each["dag_id"] == "rolling")["attention"]


def test_the_pages_follow_airflows_theme(rolling, page):  # noqa: F811
    page.emulate_media(color_scheme="null")  # Playwright would otherwise force its own scheme on every frame.
    for theme, background in [("dark", "rgb(22, 29, 45)"), ("light", "rgb(255, 255, 255)")]:
        page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
        page.goto("/dags/rolling/plugin/nighttrain")
        expect(page.frame_locator("iframe").locator("body")).to_have_css("background-color", background)


def test_on_a_phone_the_keyboard_leads_from_the_overview_to_a_report_and_its_download(rolling, page):  # noqa: F811
    def follow(name):
        link = page.get_by_role("link", name=name, exact=True).first
        expect(link).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for _ in range(page.get_by_role("link").count()):
            page.keyboard.press("Tab")
            if link.evaluate("link => link === document.activeElement"):
                break
        expect(link).to_be_focused()
        page.keyboard.press("Enter")

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/nighttrain/overview.html")
    follow("rolling")
    follow("Report of 2024-03-04")
    with page.expect_download() as download:
        follow("Download release 2")
    assert download.value.path().read_bytes() == rolling.history.current.read("model.tflite")


def test_from_the_overview_to_a_halt_and_a_rollback(rolling, page):  # noqa: F811
    page.get_by_role("link", name="Nighttrain").or_(page.get_by_role("button", name="Nighttrain")).first.click()
    tab = page.frame_locator("iframe")
    expect(tab.get_by_text("the live score has dropped").first).to_be_visible()
    shoot(page, "overview")
    tab.get_by_role("link", name="rolling", exact=True).click()

    tab.get_by_role("link", name="Halt").click()
    tab.get_by_label("Reason").fill("The live score fell")
    tab.get_by_role("button", name="Halt").click()
    expect(tab.get_by_text("Release 2 is halted").first).to_be_visible()
    assert next_release(rolling) is None

    tab.get_by_role("link", name="Roll back").click()
    expect(tab.get_by_text("which cannot be undone: 2")).to_be_visible()
    assert rolling.history.current.version == 2
    tab.get_by_label("Reason").fill("Spend is in cents now")
    page.keyboard.press("Enter")
    expect(tab.get_by_text("Release 2 was withdrawn by admin").first).to_be_visible()
    expect(tab.get_by_text("Release 1 is current").first).to_be_visible()
    shoot(page, "rolled-back")
    assert [(event.by, event.reason) for event in rolling.history.log.items if event.withdrawn] == [
        ("admin", "Spend is in cents now")
    ]


def test_a_pipeline_whose_spec_breaks_stays_in_the_overview_and_a_deleted_one_leaves(project):
    soon = ("DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL", "DAG_PROCESSOR__STALE_DAG_THRESHOLD")
    settings = dict.fromkeys([*soon, "DAG_PROCESSOR__REFRESH_INTERVAL", "SCHEDULER__PARSING_CLEANUP_INTERVAL"], "3")
    broken = "edited.yaml has an error, so no run starts. See Airflow's import errors."
    spec = "name: {}\ntask: regression\nschedule: null\ndata: {{source: data.csv, label: spend}}\n"
    paths = {name: project.write(f"{name}.yaml", spec.format(name)) for name in ("alright", "deleted", "edited")}

    with EmbeddedAirflow(project.location, project.folder, settings=settings) as airflow:
        login = {"username": "admin", "password": airflow.password}
        token = httpx.post(f"{airflow.url}/auth/token", json=login, timeout=60).json()["access_token"]

        def errors_once_airflow_has(*dag_ids, import_errors=0):
            airflow.wait(lambda: {dag["dag_id"] for dag in airflow.api("GET", "dags")["dags"]} == set(dag_ids), 180)
            airflow.wait(lambda: airflow.api("GET", "importErrors")["total_entries"] == import_errors, 60)
            reply = httpx.get(
                f"{airflow.url}/nighttrain/status", headers={"Authorization": f"Bearer {token}"}, timeout=60
            )
            return [(each["dag_id"], each["error"]) for each in reply.json()["pipelines"]]

        assert errors_once_airflow_has(*paths) == [("alright", None), ("deleted", None), ("edited", None)]

        paths["deleted"].unlink()
        project.write("edited.yaml", spec.format("edited").replace("source", "sauce"))
        assert errors_once_airflow_has("alright", import_errors=1) == [("edited", broken), ("alright", None)]

        project.write("edited.yaml", spec.format("renamed"))
        assert errors_once_airflow_has("alright", "renamed") == [("alright", None), ("renamed", None)]

        quotes_a_path = f"from nighttrain_airflow import build_dag\n\nbuild_dag({str(paths['alright'])!r}, 1, 2, 3)\n"
        (airflow.home / "dags/mistaken.py").write_text(quotes_a_path)
        project.write("edited.yaml", "task: [regression")
        assert errors_once_airflow_has("alright", import_errors=2) == [("renamed", broken), ("alright", None)]
