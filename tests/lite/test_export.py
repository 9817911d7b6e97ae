import hashlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nighttrain.lite import convert, interpreter
from nighttrain.worker import LITERT, TENSORFLOW
from tests.project import command, public_data, summary_of, text

ALL = {"quantization": ["float32", "float16", "dynamic", "int8"]}


def run_model_card(release):
    snippet = re.search(r"```python\n(.*?)```", (release / "model_card.md").read_text(), re.DOTALL)[1]
    script = "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'nighttrain']))\n" + snippet
    done = subprocess.run([sys.executable, "-c", script], cwd=release, capture_output=True, text=True, check=True)
    assert "unaligned" not in done.stderr
    return done.stdout


def test_awkward_names_scales_and_categories_give_the_saved_models_answers_in_every_variant(project):
    random = np.random.default_rng(0)
    columns = {
        "zz tiny": random.normal(1e-3, 1e-4, 3000),
        "나이": random.normal(1e6, 1e4, 3000),
        "Mass-kg": random.lognormal(3, 3, 3000),
    }
    columns |= {
        "class": random.choice(["서울", "Zürich", "", "a b"], 3000),
        "mass kg": random.normal(size=3000),
        "2nd": random.normal(size=3000),
    }
    rows = pd.DataFrame(columns)
    score = (
        (rows["zz tiny"] - 1e-3) * 1e4
        + (rows["나이"] - 1e6) / 1e4
        + 2 * (rows["class"] == "서울")
        - (rows["class"] == "")
    )
    project.write("data.csv", rows.mask(random.random(rows.shape) < 0.02).assign(left=score > 0))
    project.write_spec(export=ALL, train={"epochs": 5})
    result = project.run()
    variants = summary_of(result, "export")["variants"]
    assert [(v["name"], v["problems"], v["metrics"]["accuracy"] > 0.9) for v in variants] == [
        (name, [], True) for name in ALL["quantization"]
    ]
    release = Path(result["release"]["path"])
    smallest = min(variants, key=lambda variant: variant["size_bytes"])
    assert (release / "model.tflite").read_bytes() == (release / "tflite" / f"{smallest['name']}.tflite").read_bytes()
    assert result["metrics"]["tflite"] == smallest["metrics"]
    assert [
        command("inspect", release / "tflite" / f"{name}.tflite", "--json").json["quantization"]
        for name in ALL["quantization"]
    ] == ALL["quantization"]
    names = {tensor["name"] for tensor in command("inspect", release / "model.tflite", "--json").json["inputs"]}
    assert names == {"zz_tiny", "input_6", "Mass-kg", "class_", "mass_kg_2", "input_2nd"}
    assert "probabilities" in run_model_card(release)

    assert project.run("--set", "export.quantization=float32", "--force")["outcome"] == "pushed"
    project.write(
        "new.csv",
        rows[:8].assign(**{"class": ["서울", "never seen", "", "日本"] * 2, "Mass-kg": [1e30, None, -5, 0] * 2}),
    )
    saved, lite = (
        [float(row["probability"]) for row in project.predict("new.csv", "--runtime", r)]
        for r in ("savedmodel", "tflite")
    )
    assert lite == pytest.approx(saved, abs=1e-4)


def test_an_image_model_takes_uint8_pixels_and_carries_its_metadata(project):
    project.pictures()
    result = project.run("--set", "export.quantization=[float32, int8]")
    release = Path(result["release"]["path"])
    found = command("inspect", release / "model.tflite", "--json").json
    assert [(t["name"], t["dtype"], t["shape"]) for t in found["inputs"]] == [("image", "uint8", [None, 16, 16, 3])]
    assert (found["quantization"], found["runs"], found["flex_ops"], found["min_runtime"]) == (
        "int8",
        True,
        [],
        "2.3.0",
    )
    assert (found["labels"], found["metadata"]["name"]) == (["across", "down"], "churn")
    assert found["size_bytes"] < 0.3 * (release / "tflite/float32.tflite").stat().st_size
    (release / "image.jpg").write_bytes((project.folder / "photos/down/000.png").read_bytes())
    assert float(re.findall(r"\d\.\d*(?:e[-+]\d+)?", run_model_card(release))[1]) > 0.5


@pytest.mark.parametrize(
    ("setting", "message", "tried"),
    [
        ("max_size_mb=0.001", "export.max_size_mb is 0.001", ["int8", "dynamic"]),
        ("max_latency_ms=1e-9", "export.max_latency_ms is", ["float16", "float32"]),
    ],
)
def test_a_run_with_no_variant_within_its_budget_is_rejected(released, setting, message, tried):
    result = released.run("--set", f"export.{setting}")
    assert (result["outcome"], released.history.current.version) == ("rejected", 1)
    assert [reason.split()[1] for reason in result["reasons"] if message in reason] == tried


def own_model(project, layers, code="", **sections):
    source = (
        f"import keras, tensorflow as tf\nfrom keras.layers import *\n{code}\ndef build(inputs, "
        f"spec):\n    return keras.Sequential([inputs, {layers}])\n"
    )
    project.write("mine.py", source)
    project.customers(model={"function": "mine:build"}, **sections)


def test_a_variant_that_quantizing_ruins_is_left_out_and_the_scored_bytes_ship(project):
    # One huge activation takes the whole range of int8, and leaves the useful ones a single step.
    widen = "Lambda(lambda x: keras.ops.concatenate([x, x + 1e4], 1))"
    own_model(
        project,
        f"Dense(8), {widen}, Dense(16, kernel_initializer='identity', trainable=False), Lambda(lambda x: x[:, :8])",
        export=ALL,
    )
    result = project.run()
    assert result["outcome"] == "pushed"
    assert re.search(r"The int8 file was left out.* answers as its float model does on", text(result, "warnings"))
    release = Path(result["release"]["path"])
    assert not (release / "tflite/int8.tflite").exists()
    scored = (Path(result["stages"]["export"]["path"]) / "model.tflite").read_bytes()
    assert project.history.current.manifest.files["model.tflite"].sha256 == hashlib.sha256(scored).hexdigest()


@pytest.mark.parametrize("layer", ["LSTM(8)", "Bidirectional(GRU(4))"])
def test_a_recurrent_model_is_released_with_builtin_ops_only(project, layer):
    own_model(project, f"Dense(12), Reshape((3, 4)), {layer}")
    found = command("inspect", project.run()["release"]["tflite"], "--json").json
    assert (found["flex_ops"], found["runs"]) == ([], True)


def test_an_op_without_a_builtin_is_refused_by_name_unless_flex_is_allowed(project):
    own_model(project, "Dense(8), Lambda(lambda x: tf.math.erf(x), name='squash')")
    refused = project.run()
    assert (refused["outcome"], project.history.current) == ("rejected", None)
    assert 'Erf (in the layer "squash")' in text(refused, "reasons")
    allowed = project.run("--set", "export.allow_flex=true")
    assert (allowed["outcome"], allowed["metrics"]["tflite"]) == ("pushed", None)
    card = (Path(allowed["release"]["path"]) / "model_card.md").read_text()
    assert ("Not checked" in card, "tensorflow-lite-select-tf-ops" in card) == (True, True)
    found = command("inspect", allowed["release"]["tflite"], "--json").json
    assert (found["flex_ops"], found["runs"]) == (["FlexErf"], False)


def _break_converter(hang):
    import tensorflow as tf

    tf.lite.TFLiteConverter.from_saved_model = lambda *_: time.sleep(600) if hang else os.abort()


@pytest.mark.parametrize(("hang", "message"), [(False, "ended by SIGABRT"), (True, "gave no answer in 1 s")])
def test_an_abort_or_a_hang_of_the_converter_is_a_readable_failure_with_a_report(released, monkeypatch, hang, message):
    monkeypatch.setattr(convert, "TIME_LIMIT_SECONDS", 1 if hang else 600)
    TENSORFLOW.call(_break_converter, hang)
    result = released.run("--set", "export.quantization=float32", status=1)
    assert (result["outcome"], released.history.current.version) == ("failed", 1)
    assert "The TFLite converter did not finish" in text(result)
    assert message in Path(result["report"]).read_text()


def test_inspect_names_the_flex_ops_and_the_labels_of_other_peoples_files():
    flex, mobilenet = (
        command("inspect", public_data(f"tflite/{name}.tflite"), "--json").json
        for name in ("whitespace_tokenizer_flex_delegate", "mobilenet_v1_0.25_224_quant")
    )
    assert (len(flex["flex_ops"]), flex["runs"]) == (8, False)
    assert (len(mobilenet["labels"]), mobilenet["quantization"], mobilenet["runs"]) == (1001, "uint8", True)


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.9])
def test_inspect_says_that_a_truncated_file_is_one(released, share):
    whole = (released.history.current.folder / "model.tflite").read_bytes()
    said = command("inspect", released.write("cut.tflite", whole[: int(share * len(whole))]))
    assert said.status == 3
    assert re.search("truncated or damaged|has no TFLite header", said.err)


def test_a_worker_that_is_killed_fails_the_run_and_is_not_remembered_as_a_verdict(released):
    LITERT.call(_die_on_the_next_file)
    assert released.run("--set", "export.quantization=float32", status=1)["outcome"] == "failed"
    assert released.run("--set", "export.quantization=float32")["outcome"] == "pushed"


def _die_on_the_next_file():
    interpreter._runner = lambda *_: os.abort()
