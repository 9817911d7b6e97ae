"""The generated TypeScript client, compiled and run in Chromium with LiteRT.js."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import nighttrain
from nighttrain.features.image.decoding import pixels
from nighttrain.features.schema import Input
from nighttrain.releases.clients import write_clients
from nighttrain.releases.scoring import release_runner
from nighttrain.store import open_store
from tests.clients.apps import python_client, served
from tests.clients.test_python import IDS, arguments, replace_published
from tests.clients.web.browser import build_app, open_app
from tests.clients.web.conftest import release
from tests.manual import example
from tests.releases.proposals import SIGNATURE, propose
from tests.scenes import scenes
from tests.signals import readings, tone, write_readings, write_sounds
from tests.texts import AWKWARD, tickets

pytestmark = pytest.mark.xdist_group("web")

# It makes typed arrays of the lists in each row, and gives the predictions as plain lists.
PREDICT = """async ([rows, arrayType]) => {
  const convert = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));
  const model = await client.ChurnModel.load("release");
  const predictions = [];
  for (const row of rows) {
    const prediction = await model.predict(convert(row, (v) => (Array.isArray(v) ? window[arrayType].from(v) : v)));
    predictions.push(convert(prediction, (v) => (v.length ? [...v] : v)));
  }
  return predictions;
}"""
UPDATE = """async ([site, device, row]) => {
  const updater = await client.ChurnUpdater.open(site, device, "release");
  const outcome = await Promise.all([updater.update(), updater.update()]).catch((error) => error.message);
  return [outcome, updater.version, [...(await updater.model.predict(row)).probabilities]];
}"""


@pytest.fixture
def app(page, tmp_path):
    """It opens an app that bundles a release, and gives the Python client's model of that release."""
    with served(tmp_path) as url:

        def start(release, **sources):
            build_app(tmp_path / "app", release.folder, **sources)
            release.copy_to(tmp_path / "app/release")
            open_app(page, f"{url}app/")
            return python_client(release).ChurnModel.load(release.folder)

        yield start


def test_a_release_with_a_portable_file_has_the_client(rolling_out):
    assert "clients/churn_model.ts" in rolling_out.history.current.manifest.files


def test_a_release_for_android_alone_has_none(released):
    assert "clients/churn_model.ts" not in released.history.current.manifest.files


@pytest.mark.slow
def test_a_table_with_categories_dates_and_missing_values_gets_pythons_answers(rolling_out, app, page):
    model = app(rolling_out.history.current)
    rows = [arguments(row) for _, row in pd.read_csv(rolling_out.folder / "days/2024-03-04.csv")[:90].iterrows()]
    rows += [rows[5] | {"plan": plan} for plan in ("unknown", "", "東" * 200)]
    rows += [rows[5] | {"signed_up": datetime.fromisoformat(f"{year}-07-01T05:00")} for year in (1960, 2050)]
    given = [row | {"signedUp": row["signed_up"] and row["signed_up"].isoformat(), "signed_up": None} for row in rows]
    answers = [prediction["probabilities"] for prediction in page.evaluate(PREDICT, [given, None])]
    np.testing.assert_allclose(answers, [model.predict(**row).probabilities for row in rows], atol=1e-4)

    for name, value in [("age", "30"), ("plan", 3), ("signedUp", "2024-02-30"), ("signedUp", "1 March")]:
        with pytest.raises(Exception, match=f"TypeError: {name}: expected"):
            page.evaluate(PREDICT, [[given[0] | {name: value}], None])


@pytest.mark.slow
def test_an_int8_image_classifier_gets_pythons_answers_for_pixels_and_for_an_image(classifier, app, page):
    model, shape = app(classifier.history.current), classifier.history.current.manifest.model.signature.image_shape
    files = sorted(classifier.folder.glob("photos/*/00?.png"))
    images = [pixels(path.read_bytes(), shape) for path in files]
    expected = [model.predict(image=image).probabilities for image in images]
    answers = page.evaluate(PREDICT, [[{"image": image.ravel().tolist()} for image in images], "Uint8Array"])
    np.testing.assert_allclose([answer["probabilities"] for answer in answers], expected, atol=0.02)

    from_files = """async (files) => {
      const model = await client.ChurnModel.load("release");
      const images = await Promise.all(files.map((bytes) => createImageBitmap(new Blob([Uint8Array.from(bytes)]))));
      return Promise.all(images.map(async (image) => [...(await model.predict({ image })).probabilities]));
    }"""
    np.testing.assert_allclose(page.evaluate(from_files, [list(f.read_bytes()) for f in files]), expected, atol=0.05)
    with pytest.raises(Exception, match=r"image: expected a Uint8Array with \d+ values, got Uint8Array with 3"):
        page.evaluate(PREDICT, [[{"image": [1, 2, 3]}], "Uint8Array"])


@pytest.mark.slow
def test_the_detector_finds_pythons_boxes(detector, app, page):
    model = app(detector.history.current)
    images = [pixels(scene.encoded(), (32, 48, 3)) for scene in scenes(10, seed=1).values()]
    answers = page.evaluate(PREDICT, [[{"image": image.ravel().tolist()} for image in images], "Uint8Array"])
    assert sum(answer["count"] for answer in answers) >= 10
    for answer, image in zip(answers, images, strict=True):
        for name, expected in vars(model.predict(image=image)).items():
            np.testing.assert_allclose(answer[name], np.ravel(expected), atol=1e-4)


@pytest.mark.slow
def test_the_generator_draws_pythons_pictures(generator, app, page):
    model, noise = app(generator.history.current), np.random.default_rng(0).standard_normal((10, 64), np.float32)
    rows = [{"noise": values.tolist(), "className": str(digit)} for digit, values in enumerate(noise)]
    for digit, answer in enumerate(page.evaluate(PREDICT, [rows, "Float32Array"])):
        [expected] = vars(model.predict(noise=noise[digit], class_name=str(digit))).values()
        np.testing.assert_allclose(*answer.values(), expected.ravel(), atol=1)


@pytest.mark.slow
def test_an_app_takes_an_update_refuses_bad_ones_starts_offline_and_follows_a_rollback(rolling_out, app, page):
    project, (first, second) = rolling_out, rolling_out.history.releases
    app(first)
    device = next(name for name in IDS if python_client(first).takes_rollout(name, 2, 10))
    row, answers = {"age": 30, "plan": "pro", "spend": None}, {}
    for each in (first, second):
        prediction = python_client(each).ChurnModel.load(each.folder).predict(**row, signed_up=None)
        answers[each.version] = pytest.approx(prediction.probabilities.tolist(), abs=1e-4)
    assert answers[1].expected != answers[2]

    def start_app(device=device):
        open_app(page, page.url)
        return page.evaluate(UPDATE, ["../project/site", device, row | {"signedUp": None}])

    site = {path: path.read_bytes() for path in (project.folder / "site").rglob("*") if path.is_file()}
    flipped = bytearray(second.read("model.tflite"))
    flipped[len(flipped) // 2] ^= 1

    def check_refusals(version):
        for content, name, with_checksum, message in [
            (flipped, "model", False, "checksum"),
            (second.read("model.tflite")[:1000], "model", False, "checksum"),
            (first.read("known_answers.json"), "known_answers", True, "differs from its known answers"),
        ]:
            replace_published(project, content, name, with_checksum)
            outcome, *state = start_app()
            assert message in outcome
            assert state == [version, answers[1]]
            for path, original in site.items():
                path.write_bytes(original)

    check_refusals(version=None)
    assert start_app("device-0") == [[True, False], 1, answers[1]]
    check_refusals(version=1)
    assert start_app() == [[True, False], 2, answers[2]]

    page.route("**/site/**", lambda route: route.abort("internetdisconnected"))
    assert start_app() == ["Failed to fetch", 2, answers[2]]
    page.unroute("**/site/**")
    assert project("rollback").status == 0
    assert start_app() == [[True, False], 1, answers[1]]

    page.evaluate("""async () => {
      const cache = await caches.open("nighttrain-churn");
      const [key] = await cache.keys();
      await cache.put(key, new Response("damaged", { headers: (await cache.match(key)).headers }));
    }""")
    assert start_app() == [[True, False], 1, answers[1]]


@pytest.mark.slow
def test_the_same_devices_take_a_rollout_as_in_python_and_the_guides_example_runs(rolling_out, app, page):
    release = rolling_out.history.releases[0]
    guide = example("docs/guides/web.md", "ChurnUpdater", "typescript").replace("./churn_model", "./client.js")
    app(release, guide=guide.replace("https://models.example.com/churn/", "../project/site/").replace('"/', '"/app/'))
    takes, names = python_client(release).takes_rollout, [*IDS, "Zoë 東京 🙂"]
    in_browser = "([names, percent]) => Promise.all(names.map((name) => client.takesRollout(name, 2, percent)))"
    early, half = (page.evaluate(in_browser, [names, percent]) for percent in (10, 50))
    assert (early, half) == tuple([takes(name, 2, percent) for name in names] for percent in (10, 50))
    assert 900 <= sum(early) <= 1100
    assert all(np.array(half)[early])

    page.reload()
    with page.expect_console_message(lambda message: message.text.startswith("yes 0.")):
        page.evaluate("import('./guide.js').then(() => null)")


@pytest.mark.slow
def test_an_old_client_gets_an_appended_class_and_frees_its_tensors_and_the_old_model(oddly_named, app, page):
    app(oddly_named.history.releases[0])
    page.route("**/site/**", lambda route: route.fulfill(path=oddly_named.folder / route.request.url.split("/", 4)[4]))
    classes, probabilities, freed = page.evaluate("""async () => {
      const updater = await client.ChurnUpdater.open("site", "device", "release");
      window.replaced = updater.model.compiled;
      await updater.update();
      let freed = 0;
      const free = litert.Tensor.prototype.delete;
      litert.Tensor.prototype.delete = function () { freed++; free.call(this); };
      const { probabilities } = await updater.model.predict({ class: 40, scriptBPlanB: "pro", spend1: 95 });
      return [updater.model.classes, [...probabilities], freed];
    }""")
    assert classes == [*oddly_named.history.releases[0].manifest.model.signature.task.classes, "appended"]
    assert (np.argmax(probabilities), freed) == (2, 4)
    page.request_gc()
    page.wait_for_function("replaced.deleted")


@pytest.mark.slow
def test_names_stay_text_and_times_without_a_zone_are_read_as_python_reads_them(page, tmp_path):
    names = ['"; alert(1); //', "`${alert(2)}`", "*/ x /*", "a\nb", "a\u2028b", "a\\", "class", "toString", "9", "東京"]
    inputs = [Input(name=name, column=name, type="number") for name in names]
    inputs.append(Input(name="when", column="when", type="date"))
    signature = SIGNATURE.model_copy(update={"inputs": tuple(inputs), "timezone": "America/St_Johns"})
    manifest = propose(open_store(str(tmp_path), "p"), "run", 1, signature=signature).manifest
    portable = manifest.export.model_copy(update={"portable": True})
    write_clients(
        manifest.model_copy(update={"pipeline": "9-lives", "contract_number": 1, "export": portable}), tmp_path
    )
    build_app(tmp_path / "app", tmp_path)

    times = ["2024-01-05", "2024-03-10T02:30", "2024-03-10 03:30:15", "2024-11-03T01:30", "2024-11-03T02:30"]
    times += ["1900-01-01T00:00", "2024-06-01T12:00:00.900+02:00", "2024-06-01T12:00Z"]
    moments = [datetime.fromisoformat(time) for time in times]
    seconds = [int(at.replace(tzinfo=at.tzinfo or ZoneInfo(signature.timezone)).timestamp()) for at in moments]
    tensors_for = """(times) => Promise.all([...times, new Date(5500)].map(async (when) => {
      let tensors;
      const run = (values) => { tensors = JSON.stringify(values); return { prediction: [0] }; };
      const inputs = new Proxy({}, { get: (_, name) => (name === "when" ? when : 1) });
      await client.The9LivesModel.prototype.predict.call({ run }, inputs);
      return tensors;
    }))"""
    with served(tmp_path / "app") as url:
        open_app(page, url)
        found = [json.loads(tensors) for tensors in page.evaluate(tensors_for, times)]
    assert found == [dict.fromkeys(names, 1) | {"when": second} for second in [*seconds, 5]]


@pytest.mark.slow
def test_awkward_text_gets_the_answers_of_keras_and_of_python(project, app, page):
    project.write("data.csv", tickets())
    project.write_spec({"label": "subject"}, train={"epochs": 8})
    model = app(release(project).history.current)
    rows = [{"message": message} for message in AWKWARD]

    answers = [prediction["probabilities"] for prediction in page.evaluate(PREDICT, [rows, None])]

    keras = nighttrain.Pipeline(project.spec_path, store=project.location).release()
    np.testing.assert_allclose(answers, keras.predict_proba(pd.DataFrame(rows), runtime="savedmodel"), atol=1e-4)
    np.testing.assert_allclose(answers, [model.predict(**row).probabilities for row in rows], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["audio", "window"])
def test_a_signal_gets_the_answers_of_keras_and_of_litert_alone(project, app, page, name):
    if name == "audio":
        write_sounds(project)
        signals = [tone("low", seconds=0.25), tone("high", seconds=0.25), np.zeros(2000)]
    else:
        write_readings(project)
        signals = [readings([session])[["x", "pressure"]][:32] for session in (100, 101)]
    current, signals = release(project).history.current, np.array(signals, np.float32)
    model = app(current)

    answers = page.evaluate(PREDICT, [[{name: signal.ravel().tolist()} for signal in signals], "Float32Array"])

    probabilities = [answer["probabilities"] for answer in answers]
    keras = release_runner(current, "savedmodel")({name: signals})["probabilities"]
    np.testing.assert_allclose(probabilities, keras, atol=2e-3)
    np.testing.assert_allclose(
        probabilities, [model.predict(**{name: each}).probabilities for each in signals], atol=1e-4
    )
