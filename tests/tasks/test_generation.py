import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.lite.runtime import LiteModel
from tests.project import Project, command, summary_of, text
from tests.tasks.checks import images_in_tensorboard, resumes_as_if_unbroken

# On one worker, so that `first_night` is trained once.
pytestmark = pytest.mark.xdist_group("generation")

EPOCHS = 5


def write_digits(project, **data):
    data = {"source": "example:digits", "label": None} | data
    project.write_spec(data, task="generation", train={"epochs": EPOCHS, "batch_size": 32})


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    write_digits(project := Project(tmp_path_factory.mktemp("generator")))
    result = project.run("--date", "2024-03-01", "--set", "export.quantization=[float32, float16, int8]")
    assert result["outcome"] == "pushed", text(result)
    return project, result


def predicted(project, what, *arguments):
    said = project("predict", what, "--output", project.folder / "made.csv", *arguments)
    assert said.status == 0, said.err
    rows = project.predictions("made.csv")
    return rows, [row["prediction"] and np.asarray(Image.open(project.folder / row["prediction"])) for row in rows]


def test_predict_writes_pictures_that_a_classifier_takes_for_the_class_asked_for(first_night):
    project, result = first_night
    assert result["metrics"]["tflite"]["kernel_distance"] < result["metrics"]["baseline"]["kernel_distance"] / 3
    rows, pictures = predicted(project, 200, "--runtime", "tflite")
    digits = load_digits()
    said = SVC().fit(digits.data, digits.target).predict(np.reshape(pictures, (200, 64)) * (16 / 255))
    assert np.mean(said == [int(row["label"]) for row in rows]) > 0.7


def test_predict_takes_a_table_of_classes_and_leaves_no_picture_of_an_earlier_call(first_night):
    project, _ = first_night
    predicted(project, 9)
    rows, pictures = predicted(project, project.write("wanted.csv", "label,note\n7,a\nseven,b\n7,c\n"))
    assert [row["prediction"] for row in rows] == ["made/000001.png", "", "made/000003.png"]
    assert 'line 3: expected one of "0", "1"' in rows[1]["error"]
    assert not np.array_equal(pictures[0], pictures[2])
    assert len(list((project.folder / "made").iterdir())) == 2
    project.write("mine/holiday.png", "")
    assert "holds other files" in project("predict", 3, "--output", project.folder / "mine.csv").err


def test_the_same_noise_gives_the_same_picture_alone_in_a_batch_and_from_the_tflite_file(first_night):
    _, result = first_night
    release = Path(result["release"]["path"])
    noise = np.random.default_rng(0).standard_normal((20, 64), np.float32)
    feed = {"noise": noise, "class_name": np.array([str(n % 10).encode() for n in range(20)], object)}
    expected = SavedModel(release / "saved_model")(feed)["picture"].astype(int)
    assert expected.std(axis=0).mean() > 10
    for run in (
        SavedModel(release / "saved_model"),
        *(LiteModel(release / f"tflite/float{b}.tflite") for b in (32, 16)),
    ):
        alone = np.concatenate([run({name: v[[n]] for name, v in feed.items()})["picture"] for n in range(20)])
        for pictures in (alone, run(feed)["picture"]):
            assert np.abs(pictures - expected).max() <= 1  # A pixel between two levels may be rounded either way.


def test_the_generator_draws_the_class_that_android_asks_for_with_a_trailing_nul(first_night):
    _, result = first_night
    run = LiteModel(Path(result["release"]["tflite"]))
    same_noise = np.zeros((10, 64), np.float32)

    def pictures(ending):
        names = np.array([str(digit).encode() + ending for digit in range(10)], object)
        return run({"noise": same_noise, "class_name": names})["picture"]

    from_python = pictures(b"")
    assert len(np.unique(from_python, axis=0)) == 10
    np.testing.assert_array_equal(pictures(b"\0"), from_python)


def test_only_the_generator_ships_and_its_card_runs(first_night):
    _, result = first_night
    release = Path(result["release"]["path"])
    assert [variant["problems"] for variant in summary_of(result, "export")["variants"]] == [[], [], []]
    found = command("inspect", release / "model.tflite", "--json").json
    assert (found["runs"], found["flex_ops"], len(found["labels"]), "CONV_2D" in found["ops"]) == (True, [], 10, False)
    code = re.search(r"```python\n(.*?)```", (release / "model_card.md").read_text(), re.DOTALL)[1]
    assert "uint8" in subprocess.run([sys.executable, "-c", code], cwd=release, capture_output=True, text=True).stdout


def test_grids_of_fixed_noise_go_to_tensorboard_and_the_report(first_night):
    project, result = first_night
    grids = [grid for (grid,) in images_in_tensorboard(project, result, "validation")["samples"]]
    assert len(grids) == len({grid.tobytes() for grid in grids}) == EPOCHS
    page = Path(result["report"]).read_text()
    for title in ("What the candidate makes of fixed inputs", "Real test images", "Kernel distance by class"):
        assert title in page


COLLAPSED = """
import keras

def build(inputs, spec):
    only_the_class = keras.layers.Dense(64, "tanh")(inputs[:, 64:])
    return keras.Model(inputs, keras.layers.Reshape((8, 8, 1))(only_the_class))
"""


def test_a_generator_that_ignores_its_noise_is_rejected_even_with_force(first_night, tmp_path):
    project = first_night[0].copy_to(tmp_path / "project")
    project.write("mine.py", COLLAPSED)
    result = project.run("--set", "model.function=mine:build", "--set", "train.epochs=1", "--force")
    assert (result["outcome"], result["reasons"][0][:16]) == ("rejected", "It has collapsed")
    assert "What the baseline makes of fixed inputs" in Path(result["report"]).read_text()


SPY = """
import json, pathlib, keras, numpy as np, tensorflow as tf

fed, steps = [], []

def total(pixels):
    return tf.reduce_sum(tf.cast(pixels, tf.int64))

def dataset(batches, spec):
    def note(rows, pixels):
        with tf.control_dependencies([tf.numpy_function(lambda t: fed.append(int(t)) or 0, [total(pixels)], tf.int64)]):
            return rows, tf.identity(pixels)
    return batches.take(7).map(note)

class Spy(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        fed.clear()
        model, step = self.model, self.model.train_step
        kernels = [part.trainable_variables[0] for part in (model.generator, model.discriminator)]

        def watched(batch):
            before = [tf.identity(kernel) for kernel in kernels]
            step(batch)
            moved = [tf.reduce_any(kernel != old) for kernel, old in zip(kernels, before)]
            tf.numpy_function(lambda *seen: steps.append([int(v) for v in seen]), [total(batch[1]), *moved], [])

        model.train_step = watched

    def on_train_end(self, logs=None):
        counted = {"fed": fed, "steps": steps, "updates": int(self.model.optimizer.iterations)}
        pathlib.Path(__file__).with_name("counted.json").write_text(json.dumps(counted))

def callbacks(spec):
    return [Spy()]
"""


def test_an_epoch_of_n_batches_makes_n_updates_of_each_network_each_pair_from_one_batch(project):
    write_digits(project)
    project.write("spy.py", SPY)
    project.run("--set", "train={epochs: 2, dataset: 'spy:dataset', callbacks: 'spy:callbacks'}", "--until", "train")
    counted = json.loads((project.folder / "counted.json").read_text())
    assert len(set(counted["fed"])) == len(counted["fed"]) == counted["updates"] == 14
    assert counted["steps"] == [[batch, True, True] for batch in counted["fed"]]


@pytest.mark.slow
def test_an_interrupted_training_ends_as_an_unbroken_one(project):
    project.pictures(each=20, size=8)
    project.write_spec({"source": "photos", "label": None}, task="generation")
    resumes_as_if_unbroken(project)


@pytest.mark.slow
def test_without_classes_it_takes_noise_alone(project):
    write_digits(project, drop=["label"])
    result = project.run()
    assert result["outcome"] == "pushed", text(result)
    assert [tensor["name"] for tensor in command("inspect", result["release"]["tflite"], "--json").json["inputs"]] == [
        "noise"
    ]
    rows, pictures = predicted(project, 3)
    assert (list(rows[0]), pictures[2].shape) == (["prediction", "error"], (8, 8))
    assert (
        "Expected the number of images"
        in project("predict", project.spec_path, "--output", project.folder / "a.csv").err
    )
    schema = Path(result["release"]["path"]) / "schema.yaml"
    assert project.run("--set", f"validate.schema={schema}")["outcome"] == "unchanged"
    assert "has no classes" in text(project.run("--set", "data.drop=[]", status=3))


def test_init_proposes_generation_for_images_without_classes_and_a_table_is_refused(project):
    project.pictures(each=20)
    project.spec_path.unlink()
    assert command("init", project.folder / "photos/down", "--output", project.spec_path).status == 0
    assert (project.spec.task, project("check").status) == ("generation", 0)
    assert "up to 128 pixels a side" in text(project.run("--set", "data.image_size=200", status=2))
    project.customers(task="generation")
    assert "generation needs images" in text(project.run(status=3))
