import pytest

from nighttrain.worker import TENSORFLOW
from tests.project import customers


def _save_keras_files(folder):
    """Save a model of the two number columns, whose first output is "yes"."""
    import keras
    import numpy as np

    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, activation="softmax")])
    model.set_weights([np.array([[-1 / 18, 0], [1 / 15, 0]]), np.array([49 / 18 - 50 / 15, 0])])
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x)]).save(folder / "lambda.keras")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_keras_file_is_adopted_with_its_numbered_labels(project, name):
    project.customers()
    TENSORFLOW.call(_save_keras_files, project.folder)
    project.write("labels.txt", "0 yes\r\n1 no\r\n")
    refused = project("adopt", project.folder / "lambda.keras", "--date", "2024-03-01")
    assert (refused.status, "model.export" in refused.err) == (3, True)
    said = project("adopt", project.folder / name, "--date", "2024-03-01")
    assert said.status == 0, said.err
    for runtime in ("tflite", "savedmodel"):
        predicted = [row["prediction"] for row in project.predict("data.csv", "--runtime", runtime)]
        assert (customers()["left"] == predicted).mean() > 0.8


@pytest.mark.parametrize(("name", "described"), [("model.pt", "PyTorch"), ("model.weights.h5", "weights without")])
def test_other_formats_are_refused_by_name(project, name, described):
    project.customers()
    said = project("adopt", project.write(name, b"PK\x03\x04"), "--date", "2024-03-01")
    assert (said.status, described in " ".join(said.err.split())) == (2, True)
