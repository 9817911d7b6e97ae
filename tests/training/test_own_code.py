import re

import pytest

from tests.manual import blocks, example
from tests.project import customers, summary_of, text


def with_model(project, body, **sections):
    project.write("mine.py", f"import keras\nfrom keras import layers\n\ndef build(inputs, spec):\n    {body}\n")
    project.customers(model={"function": "mine:build"}, **sections)


def test_the_manuals_example_runs_as_printed(project):
    project.write("my_models.py", example("docs/guides/own-model.md", "# my_models.py"))
    project.customers()
    keys = blocks("docs/guides/own-model.md", "yaml")[0].splitlines()
    assert project.run(*(part for key in keys for part in ("--set", key.replace(": ", "=", 1))))["outcome"] == "pushed"


@pytest.mark.parametrize("ending", ["Dense(2)", "Dense(2, 'softmax')", "Dense(1, 'sigmoid')", "Dense(1)"])
def test_logits_and_probabilities_of_either_width_are_understood(project, ending):
    with_model(project, f"return keras.Model(inputs, layers.{ending}(inputs))", train={"epochs": 6})
    scores = project.run("--until", "evaluate")["metrics"]["candidate"]
    assert (scores["accuracy"] > 0.85, scores["log_loss"] < 0.35) == (True, True)


def test_a_compiled_model_keeps_its_loss_and_optimizer(project):
    body = "m = keras.Sequential([inputs, layers.Dense(2, 'softmax')])"
    loss = "lambda truth, said: 100 + keras.losses.sparse_categorical_crossentropy(truth, said)"
    with_model(project, f"{body}; m.compile(keras.optimizers.SGD(0.25), {loss}); return m")
    history = summary_of(project.run("--until", "train"), "train")["history"]
    assert [(epoch["learning_rate"], int(epoch["loss"]), int(epoch["val_loss"])) for epoch in history] == [
        (0.25, 100, 100)
    ] * 3
    with_model(project, f"{body}; m.compile('sgd', 'categorical_crossentropy'); return m")
    assert project.run("--until", "train")["outcome"] == "partial"


def test_editing_a_module_that_the_function_imports_trains_again(project):
    project.write("sizes.py", "WIDTH = 8\n")
    with_model(project, "from sizes import WIDTH; return keras.Model(inputs, layers.Dense(WIDTH)(inputs))")
    first, again = (project.run("--until", "train") for _ in range(2))
    project.write("sizes.py", "WIDTH = 9\n")
    edited = project.run("--until", "train")
    assert [result["stages"]["train"]["cached"] for result in (first, again, edited)] == [False, True, False]
    assert summary_of(edited, "train")["settings"]["parameters"] > summary_of(first, "train")["settings"]["parameters"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("return layers.Dens(3)", 1, r'(?s)AttributeError.*mine.py", line 5, in build\n    return layers.Dens\(3\)'),
        ("return inputs", 2, "must return a keras.Model"),
        ("return keras.Model(inputs, layers.Dense(5, 'softmax')(inputs))", 2, "ends in 5 units, and this data needs 2"),
    ],
)
def test_an_error_in_the_function_shows_the_users_own_line(project, body, status, message):
    with_model(project, body)
    assert re.search(message, text(project.run(status=status), "reasons"))


def test_batch_norm_and_dropout_give_a_row_one_answer_alone_in_a_batch_and_in_either_runtime(project):
    layers = "layers.Dense(16), layers.BatchNormalization(momentum=0.8), layers.Dropout(0.5)"
    with_model(project, f"return keras.Sequential([inputs, {layers}])", export={"quantization": "float32"})
    assert project.run()["outcome"] == "pushed"
    rows = customers(200, seed=3)
    row = int((rows["spend"] - 50).abs().add((rows["age"] - 45).abs()).argmin())  # One that the model is unsure of.
    project.write("batch.csv", rows)
    project.write("alone.csv", rows[row : row + 1])
    answers = [
        float(project.predict(name, "--runtime", runtime)[index]["probability"])
        for runtime in ("savedmodel", "tflite")
        for name, index in (("alone.csv", 0), ("batch.csv", row))
    ]
    assert answers[0] < 0.99
    assert answers == pytest.approx([answers[0]] * 4, abs=1e-5)


def test_a_model_with_its_own_train_step_is_refused_and_not_silently_trained_otherwise(project):
    own = """
import keras

class Custom(keras.Model):
    def train_step(self, data):
        return super().train_step(data)

def build(inputs, spec):
    return Custom(inputs, keras.layers.Dense(4)(inputs))
"""
    project.write("stepping.py", own)
    project.customers(model={"function": "stepping:build"})
    assert "with its own train_step, which Nighttrain would not call" in text(project.run(status=2))


def test_weights_that_the_dataset_function_adds_reach_the_loss(project):
    own = """
import tensorflow as tf

def only_yes(dataset, spec):
    return dataset.map(lambda inputs, targets: (inputs, targets, tf.cast(targets, tf.float32)))
"""
    project.write("weighting.py", own)
    project.customers(train={"epochs": 2, "dataset": "weighting:only_yes"})
    scores = project.run("--until", "evaluate")["metrics"]["candidate"]
    assert (scores["recall"], scores["precision"] < 0.7) == (1, True)


def test_the_guides_weights_make_the_model_answer_with_the_second_class_more_often(project):
    project.customers()
    plain = project.run("--until", "evaluate")["metrics"]["candidate"]
    project.write("weighting.py", example("docs/guides/own-model.md", "weighting.py"))
    weighted = project.run("--until", "evaluate", "--set", "train.dataset=weighting:weighted")["metrics"]["candidate"]
    assert weighted["recall"] > plain["recall"]
    assert weighted["precision"] < plain["precision"]
