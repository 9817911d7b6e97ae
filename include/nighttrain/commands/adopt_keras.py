"""Recognising the file of a model that was made elsewhere, and exporting a Keras file as a SavedModel."""

import shutil
from pathlib import Path

from nighttrain.errors import DataError, SpecError, quote
from nighttrain.worker import TENSORFLOW

_KERAS_ENDINGS = {b"PK\x03\x04": ".keras", b"\x89HDF": ".h5"}
_OTHER_FORMATS = {
    (".onnx",): "an ONNX model",
    (".pt", ".pth"): "a PyTorch model",
    (".pkl", ".pickle", ".joblib"): "a pickled Python object",
    (".mlmodel",): "a Core ML model",
    (".safetensors", ".ckpt", ".weights.h5"): "weights without their model",
    (".pb",): "a graph without its SavedModel folder",
}


def as_adoptable(path: Path, scratch: Path) -> Path:
    """Return a SavedModel folder or a file that should be TFLite. A Keras file is exported into `scratch`."""
    expected = "Expected a SavedModel folder, or a .tflite, .keras or .h5 file"
    if (path / "saved_model.pb").is_file():
        return path
    if not path.is_file():
        raise SpecError(f"{expected}, and {path} is neither.")
    for endings, description in _OTHER_FORMATS.items():
        if path.name.lower().endswith(endings):
            raise SpecError(
                f"{expected}, and {path} is {description}. Give the whole model in one of those forms. Or let the "
                "first run make release 1, and require your model's score with evaluate.limits."
            )
    with path.open("rb") as file:
        ending = _KERAS_ENDINGS.get(file.read(4))
    if ending is None:
        return path
    copy = shutil.copyfile(path, scratch / f"model{ending}")  # Keras goes by the ending, which may be wrong.
    if problem := TENSORFLOW.call(_export, copy, scratch / "exported"):
        raise DataError(
            f"{path}: Keras cannot load it as a whole model ({quote(problem, 300)}). If it has custom or Lambda "
            'layers, or is from an older Keras, load it where it was trained, call model.export("FOLDER"), and adopt '
            "that folder."
        )
    return scratch / "exported"


def _export(file: Path, folder: Path) -> str | None:
    """Export the model, or return why that is not possible. Safe mode keeps the file from running code of its own."""
    import keras

    try:
        keras.saving.load_model(file, compile=False, safe_mode=True).export(str(folder), verbose=False)
    except Exception as error:  # Keras raises many kinds.
        return " ".join(str(error).split()) or type(error).__name__
    return None
