import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import nighttrain
from nighttrain.tasks.classification.calibration import fit_calibration
from tests.project import customers, summary_of

# The loss sees logits that are four times too small and shifted, so the model itself is overconfident and biased.
MISCALIBRATED = """
import keras

def build(inputs, spec):
    model = keras.Model(inputs, keras.layers.{ending}(inputs))

    def logit(probability):
        return keras.ops.log((probability + 1e-7) / (1 - probability + 1e-7))

    def loss(truth, raw):
        logits = ({logits}) / 4 + 0.7
        return keras.losses.binary_crossentropy(keras.ops.reshape(truth, [-1]), logits, from_logits=True)

    model.compile(keras.optimizers.Adam(0.03), loss)
    return model
"""


def two_classes(rows, seed, scale=1.0, offset=0.0):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 2, rows)
    truth, said = (random.random(rows) < expit(logits)).astype(int), scale * logits + offset
    return truth, np.stack([expit(-said), expit(said)], axis=1).astype(np.float32), said


@pytest.mark.parametrize(("scale", "offset"), [(5, 0), (0.4, 0), (1, 2), (3, -4)])
def test_two_classes_get_the_fit_of_a_logistic_regression(scale, offset):
    truth, probabilities, logits = two_classes(5000, 0, scale, offset)
    fitted, reference = fit_calibration(truth, probabilities), LogisticRegression(C=1e6).fit(logits[:, None], truth)
    assert (fitted.scale, fitted.offset) == pytest.approx((reference.coef_[0, 0], reference.intercept_[0]), abs=0.02)


def test_a_bias_that_the_user_may_want_is_kept():
    fitted = fit_calibration(*two_classes(5000, 0, scale=4, offset=2)[:2], may_shift=False)
    assert (fitted.scale, fitted.offset) == (pytest.approx(0.25, abs=0.03), 0)


def test_more_classes_get_a_temperature_alone():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 7))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    fitted = fit_calibration(truth, softmax(3 * logits, axis=1).astype(np.float32))
    assert (fitted.scale, fitted.offset) == (pytest.approx(1 / 3, abs=0.02), 0)


def test_a_model_that_is_calibrated_already_is_nearly_always_left_alone():
    assert sum(fit_calibration(*two_classes(300, seed)[:2]) is not None for seed in range(200)) <= 5


def test_too_few_rows_one_class_and_certain_answers_give_no_calibration():
    truth, probabilities, _ = two_classes(500, 0, scale=5)
    assert fit_calibration(truth[:40], probabilities[:40]) is None
    assert fit_calibration(np.ones_like(truth), probabilities) is None
    assert fit_calibration(truth, np.eye(2, dtype=np.float32)[truth]) is None


@pytest.mark.parametrize(
    ("ending", "logits", "export"),
    [
        ("Dense(2)", "raw[:, 1] - raw[:, 0]", {"quantization": ["float16", "int8"], "platforms": ["android", "web"]}),
        pytest.param("Dense(1)", "raw[:, 0]", {"quantization": "float32"}, marks=pytest.mark.slow),
        pytest.param("Dense(1, 'sigmoid')", "logit(raw[:, 0])", {"quantization": "float32"}, marks=pytest.mark.slow),
    ],
)
def test_the_file_is_calibrated_and_its_threshold_is_fitted_afterwards(project, ending, logits, export):
    def noisy(rows, seed):
        table, random = customers(rows, seed), np.random.default_rng(seed + 100)
        return table.assign(left=np.where(random.random(rows) < expit((table["spend"] - 50) / 15), "yes", "no"))

    project.write("mine.py", MISCALIBRATED.format(ending=ending, logits=logits))
    project.write("data.csv", noisy(4000, 0))
    sections = {"model": {"function": "mine:build"}, "export": export}
    project.write_spec({"split": {"validation": 0.3}}, evaluate={"threshold": {"recall": 0.7}}, **sections)
    plain = project.run("--until", "evaluate", "--set", "train.calibrate=false")
    result = project.run()
    assert result["outcome"] == "pushed"
    assert [variant["problems"] for variant in summary_of(result, "export")["variants"] if variant["problems"]] == []
    assert "calibration" in summary_of(result, "train")["settings"].keys() - summary_of(plain, "train")["settings"]

    new = noisy(3000, 1)
    predicted = nighttrain.Pipeline(project.spec_path, store=project.location).release().predict(new)
    best = log_loss(new["left"], expit((new["spend"] - 50) / 15))
    assert log_loss(new["left"], predicted["probability_yes"]) < best + 0.02
    assert plain["metrics"]["candidate"]["log_loss"] > best + 0.2
    assert (predicted["prediction"] == "yes")[new["left"] == "yes"].mean() == pytest.approx(0.7, abs=0.06)
