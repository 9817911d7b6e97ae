"""Calling a released file as Android's JNI layer does."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tests.project import customers, text

# Each value as Python sends it, and as JNI's GetStringUTFChars gives it with the final NUL.
PLANS = {
    "basic": b"basic\0",
    "café": b"caf\xc3\xa9\0",
    "pro \N{GRINNING FACE}": b"pro \xed\xa0\xbd\xed\xb8\x80\0",
    "": b"\0",
}


def test_a_table_model_gives_android_the_answers_that_python_gets(project):
    project.write("data.csv", customers().replace({"plus": "café", "pro": "pro \N{GRINNING FACE}"}))
    project.write_spec()
    run = Interpreter(project.run()["release"]["tflite"]).get_signature_runner()
    numbers = {"age": np.full(4, 49, np.float32), "spend": np.full(4, 50, np.float32)}
    from_python = run(plan=np.array([plan.encode() for plan in PLANS], object), **numbers)["probabilities"]
    from_android = run(plan=np.array(list(PLANS.values()), object), **numbers)["probabilities"]
    assert len(np.unique(from_python[:, 1])) == 4
    np.testing.assert_array_equal(from_android, from_python)


def test_export_refuses_a_file_that_answers_android_differently(released, monkeypatch):
    monkeypatch.setattr("nighttrain.features.category.android.as_android_sends", lambda value: value + b"\0\0")
    result = released.run("--set", "export.quantization=[float32]", "--set", "train.seed=1", "--force")
    assert result["outcome"] == "rejected"
    assert "answers differently when its text inputs come as Android sends them" in text(result, "reasons")


def test_the_kotlin_for_an_image_fills_a_native_buffer_and_rewinds_it(project):
    project.pictures()
    project.run()
    card = (project.history.current.folder / "model_card.md").read_text()
    steps = ["allocateDirect(16 * 16 * 3).order(ByteOrder.nativeOrder())", "pixels.put(", "pixels.rewind()", "runSig"]
    assert sorted(steps, key=card.index) == steps
