"""The page of `push.publish.try_page`. NIGHTTRAIN_SCREENSHOTS names a folder in which to keep what it showed."""

import shutil
from contextlib import ExitStack
from datetime import datetime

import numpy as np
import pytest
import requests
import yaml
from playwright.sync_api import expect

from nighttrain.errors import SpecError
from nighttrain.releases.publishing import refresh_site
from tests.clients.apps import python_client, served
from tests.clients.web.browser import install_packages, shoot
from tests.scenes import scenes

pytestmark = pytest.mark.xdist_group("web")
expect.set_options(timeout=120_000)


def turn_on(project, **settings):
    spec = yaml.safe_load(project.spec_path.read_text())
    spec["push"]["publish"] |= {"try_page": True} | settings
    project.write("spec.yaml", yaml.safe_dump(spec))
    refresh_site(project.spec, project.store)


@pytest.fixture
def visit(page, tmp_path):
    """It opens the page of a copy of a project's site."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.message))
    with ExitStack() as servers:

        def open_page(project):
            install_packages(site := shutil.copytree(project.folder / "site", tmp_path / "served"))
            page.goto(f"{servers.enter_context(served(site))}try.html")
            expect(page.locator("#status")).to_contain_text("gave its known answers")

        yield open_page
    assert errors == []


def test_the_page_is_written_only_if_asked_for_and_never_over_a_foreign_file(rolling_out):
    path = rolling_out.folder / "site/try.html"
    assert not path.exists()
    path.write_text("mine")
    with pytest.raises(SpecError, match=r"try\.html was not written by Nighttrain"):
        turn_on(rolling_out)
    assert path.read_text() == "mine"
    path.unlink()
    turn_on(rolling_out)
    assert ('"./node_modules/@litertjs/core/dist/index.js"' in path.read_text(), "http" in path.read_text()) == (
        True,
        False,
    )


def test_on_a_bucket_the_page_is_html_that_is_always_revalidated(rolling_out, gcs, in_a_bucket):
    turn_on(rolling_out, to=in_a_bucket, litert_js="https://static.example.com/packages/")
    page = requests.get(f"{in_a_bucket.replace('gs:/', gcs.url)}/try.html")
    assert (page.headers["Content-Type"], page.headers["Cache-Control"]) == ("text/html; charset=utf-8", "no-cache")
    assert '"https://static.example.com/packages/@litertjs/core/dist/index.js"' in page.text


@pytest.mark.slow
def test_the_form_gives_pythons_answers_for_each_release(rolling_out, visit, page):
    turn_on(rolling_out)
    visit(rolling_out)
    moment = "2023-05-01T23:30"
    for label, value in {"age": "44", "plan": "plüs 東京 🙂", "spend": "", "signed up": moment}.items():
        page.get_by_label(label).fill(value)
    for release in rolling_out.history.releases:
        page.get_by_label("Release").select_option(str(release.version))
        model = python_client(release).ChurnModel.load(release.folder)
        prediction = model.predict(age=44, plan="plüs 東京 🙂", spend=None, signed_up=datetime.fromisoformat(moment))
        ranked = sorted(zip(prediction.probabilities, model.classes, strict=True), reverse=True)
        expect(page.locator(".score")).to_have_text([f"{name}{share:.1%}" for share, name in ranked])
    shoot(page, "table")


@pytest.mark.slow
def test_the_page_says_how_to_install_litert_js(rolling_out, page):
    turn_on(rolling_out)
    with served(rolling_out.folder / "site") as url:
        page.goto(f"{url}try.html")
        expect(page.get_by_role("alert")).to_contain_text("npm install")


@pytest.mark.slow
def test_names_from_the_data_stay_text(oddly_named, visit, page):
    visit(oddly_named)
    signature = oddly_named.history.current.manifest.model.signature
    expect(page.locator("label")).to_have_text([item.column for item in signature.inputs])
    expect(page.locator(".score")).to_have_count(3)
    assert set(page.locator(".score span:first-child").all_inner_texts()) == set(signature.task.classes)


@pytest.mark.slow
def test_an_image_is_classified_and_another_file_is_refused(classifier, visit, page):
    visit(classifier)
    page.get_by_label("image").set_input_files(classifier.spec_path)
    expect(page.get_by_role("alert")).to_contain_text("cannot read spec.yaml as an image")
    for kind in ("across", "down"):
        page.get_by_label("image").set_input_files(classifier.folder / f"photos/{kind}/000.png")
        expect(page.locator(".headline")).to_have_text(kind)
    expect(page.get_by_role("alert")).to_be_hidden()
    shoot(page, "classifier")


@pytest.mark.slow
def test_a_detectors_boxes_are_drawn(detector, visit, page):
    visit(detector)
    scene = next(scene for scene in scenes(20).values() if {box[0] for box in scene.boxes} == {"disc", "square"})
    page.get_by_label("image").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": scene.encoded()})
    expect(page.locator(".headline")).to_have_text("2 objects")
    assert sorted(page.locator(".score span:first-child").all_inner_texts()) == ["disc", "square"]
    # The picture itself has no bright green in it, and the colours of both classes have.
    green_columns = """(canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const columns = new Set();
      for (let at = 0; at < data.length; at += 4) if (data[at + 1] > 150) columns.add((at / 4) % canvas.width);
      return [...columns].map((column) => column / canvas.width);
    }"""
    drawn = np.array(page.locator("canvas").evaluate(green_columns)) * scene.image.width
    assert (drawn.min(), drawn.max()) == pytest.approx((scene.boxes[0][1], scene.boxes[1][3]), abs=6)
    shoot(page, "detector")


@pytest.mark.slow
def test_a_generators_picture_changes_with_the_class_and_the_noise(generator, visit, page):
    visit(generator)
    for change in (lambda: page.get_by_label("label").select_option("3"), page.get_by_role("button").click):
        before = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
        change()
        page.wait_for_function("before => document.querySelector('canvas').toDataURL() !== before", arg=before)
    shoot(page, "generator")
