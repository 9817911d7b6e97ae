import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.programs import launch_chromium
from tests.project import Project, customers, text
from tests.scenes import as_voc, scenes, write_scenes

FOR_THE_WEB = ("--set", "export.platforms=[web]", "--set", "push.publish={to: site, try_page: true}")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser):
    """Its time zone is not that of any pipeline."""
    with browser.new_context(viewport={"width": 1000, "height": 720}, timezone_id="America/Denver") as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


def release(project, *settings, day="2024-03-01"):
    result = project.run("--date", day, *FOR_THE_WEB, *(word for setting in settings for word in ("--set", setting)))
    assert result["outcome"] == "pushed", text(result)
    return project


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """An image classifier, whose file is int8."""
    (project := Project(tmp_path_factory.mktemp("classifier"))).pictures()
    return release(project, "model.kind=cnn", "train.epochs=8", "export.quantization=[int8]")


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    write_scenes(project := Project(tmp_path_factory.mktemp("detector")), as_voc(scenes(160)))
    return release(project)


@pytest.fixture(scope="session")
def generator(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("generator"))
    project.write_spec({"source": "example:digits", "label": None}, task="generation")
    return release(project, "train.batch_size=32")


@pytest.fixture(scope="session")
def oddly_named(tmp_path_factory):
    """Its columns and classes have names that look like code. Its release 2 appends a class."""
    project = Project(tmp_path_factory.mktemp("oddly_named"))
    project.write_spec({"source": "days/{date}.csv"}, train={"epochs": 10})
    for night in (1, 2):
        rows = customers(900, night)
        rows["left"] = np.where(rows.left == "yes", "</script><img src=x onerror=alert(1)>", "`${alert(1)}` */ \"'")
        if night == 2:
            rows.loc[rows.spend > 65, "left"] = "appended"
        names = {"age": "class", "plan": "</script><b>plan</b>", "spend": '*/ `${spend}` "{{ 1 }}"'}
        project.write(f"days/2024-03-0{night}.csv", rows.rename(columns=names))
        release(project, day=f"2024-03-0{night}")
    return project
