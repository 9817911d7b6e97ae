import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from nighttrain.training.data import feeder
from nighttrain.worker import TENSORFLOW
from tests.project import customers, summary_of, text


def trained(project, *arguments):
    return project.run("--until", "train", *arguments)


def weights(result):
    with np.load(Path(result["stages"]["train"]["path"]) / "training/weights.npz") as stored:
        return np.concatenate([stored[name].ravel() for name in stored.files])


def test_the_same_seed_gives_the_same_weights_and_another_seed_others(released):
    first = weights(trained(released))
    shutil.rmtree(released.folder / "store")
    again, other = trained(released), trained(released, "--set", "train.seed=1")
    assert not again["stages"]["train"]["cached"]
    assert np.array_equal(first, weights(again))
    assert not np.array_equal(first, weights(other))


KILLER = """
import os, pathlib, signal, keras

class Killer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch + 1
        print("starting epoch", self.epoch)

    def on_train_batch_end(self, batch, logs=None):
        if self.epoch == 3 and (order := pathlib.Path(__file__).with_name("kill")).exists():
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

def callbacks(spec):
    return [Killer()]
"""


@pytest.mark.parametrize("kind", ["table", pytest.param("images", marks=pytest.mark.slow)])
def test_a_run_killed_in_epoch_three_resumes_from_the_store_and_ends_as_an_unbroken_one(project, kind):
    project.customers() if kind == "table" else project.pictures()
    project.write("killer.py", KILLER)
    settings = ("--set", "train={epochs: 7, callbacks: 'killer:callbacks'}", "--until", "train")
    unbroken = project.run(*settings)
    expected, history = weights(unbroken), summary_of(unbroken, "train")["history"]
    shutil.rmtree(project.folder / "store")

    project.write("kill", "")
    assert "ended by SIGKILL" in text(project.run(*settings, status=1))
    other = project("run", *settings, "--set", "train.seed=1")
    assert "starting epoch 1" in other.err  # Other work never takes up this checkpoint.
    for leftover in ("artifacts", "tensorboard"):
        project.store.delete(leftover)
    resumed = project("run", *settings, "--json")
    assert ("starting epoch 2" in resumed.err, "starting epoch 3" in resumed.err) == (False, True)
    assert np.array_equal(weights(resumed.json), expected)
    assert summary_of(resumed.json, "train")["history"] == history
    assert project.store.children("checkpoints") == []


def test_early_stopping_keeps_the_weights_of_the_best_epoch(project):
    project.write("data.csv", customers(400))
    project.write_spec(train={"patience": 3})
    stopped = trained(project)
    losses = [epoch["val_loss"] for epoch in summary_of(stopped, "train")["history"]]
    best = int(np.argmin(losses)) + 1
    assert best < len(losses) <= best + 3
    assert np.array_equal(weights(stopped), weights(trained(project, "--set", f"train.epochs={best}")))


@pytest.mark.parametrize("rate", ["1e+06", "1e+30"])
def test_a_loss_that_explodes_fails_with_the_likely_cause_whether_or_not_it_overflows(project, rate):
    project.customers()
    result = project.run("--set", f"train.learning_rate={rate}", status=1)
    assert result["outcome"] == "failed"
    assert f"the likely cause is the learning rate, {rate}" in text(result)


@pytest.mark.slow
def test_a_warm_start_stores_as_many_row_ids_as_the_window_has_and_never_scores_on_a_forgotten_row(project):
    for day in range(1, 7):
        project.write(f"days/2024-03-0{day}.csv", customers(400, seed=day))
    data = {"source": "days/{date}.csv", "window_days": 3}
    project.write_spec(data, train={"epochs": 2, "warm_start": True}, evaluate={"tolerance": 0.2})
    for day in range(3, 7):
        result = project.run("--date", f"2024-03-0{day}")
        assert result["outcome"] == "pushed"
        ids = np.load(Path(result["release"]["path"]) / "training/row_ids.npy")
        assert 1000 < len(ids) <= 1200
    never_trained_on = result["rows"]["test"]
    wider = ("data.window_days=6", "data.split.test=0.5", "train.warm_start=false")
    result = project.run("--date", "2024-03-06", "--until", "evaluate", *(f"--set={key}" for key in wider))
    compared = summary_of(result, "evaluate")["verdict"]["checks"][0]["comparison"]["rows"]
    assert compared == never_trained_on


def test_a_warm_start_happens_only_when_asked_and_is_not_repeated_on_the_same_data(released):
    released.write("data.csv", customers(1700))
    barely = ("--set", "train.learning_rate=1e-9", "--set", "evaluate.tolerance=0.05")
    assert released.run(*barely)["outcome"] == "rejected"
    warm = released.run(*barely, "--set", "train.warm_start=true")
    assert warm["outcome"] == "pushed"
    # The calibration is fitted anew, which changes no row's rank.
    assert warm["metrics"]["candidate"]["auc"] == pytest.approx(warm["metrics"]["baseline"]["auc"], abs=1e-6)
    assert released.run(*barely, "--set", "train.warm_start=true")["outcome"] == "unchanged"
    assert "started from scratch" in text(
        trained(released, "--set", "train.warm_start=true", "--set", "model.hidden=[8]")
    )


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_the_model_learns_the_local_weekday_and_hour_from_epoch_seconds(project, zone):
    moments = pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(
        np.random.default_rng(0).permutation(8760)[:4000], unit="h"
    )
    local = moments.tz_convert(zone)
    rows = pd.DataFrame(
        {"at": moments, "left": 10 * (local.day_of_week == 5) + 10 * (local.hour == 9) + 10 * (local.month == 7)}
    )
    project.write("data.csv", rows)
    project.write_spec(task="regression", timezone=zone, train={"epochs": 6})
    assert project.run()["metrics"]["tflite"]["r2"] > 0.98


def _set_memory(size):
    before, feeder.MEMORY_BYTES = feeder.MEMORY_BYTES, size
    return before


@pytest.mark.parametrize("kind", ["table", "images"])
def test_rows_that_do_not_fit_in_memory_are_streamed_and_mixed_across_files(project, kind):
    if kind == "table":
        for label, rows in customers(3000).groupby("left"):
            project.write(f"parts/{label}.csv", rows)
        project.write_spec({"source": "parts"})
    else:
        project.pictures()
    before = TENSORFLOW.call(_set_memory, 20_000)
    try:
        assert project.run("--until", "evaluate")["metrics"]["candidate"]["accuracy"] > 0.85
    finally:
        TENSORFLOW.call(_set_memory, before)


def test_mixed_precision_ships_a_float32_model(project):
    project.customers(train={"epochs": 2, "mixed_precision": True}, export={"quantization": "float32"})
    assert project.run()["metrics"]["tflite"]["accuracy"] > 0.85


def test_each_kind_of_summary_is_in_the_event_files(project):
    project.pictures()
    for path in sorted(project.folder.glob("photos/across/*"))[:25]:
        path.rename(project.folder / "photos/down" / f"wrong{path.name}")
    logs = Path(project.store.uri(summary_of(trained(project, "--date", "2024-03-01"), "train")["tensorboard"]))
    assert logs.name.startswith("2024-03-01")
    train, validation = (EventAccumulator(str(logs / split)).Reload() for split in ("train", "validation"))
    for events in (train, validation):
        assert {"loss", "accuracy", "precision", "recall"} <= events.PluginTagToContent("scalars").keys()
        assert [event.step for event in events.Tensors("loss")] == [1, 2, 3]
    assert train.Tensors("learning_rate")[0].tensor_proto.float_val[0] == pytest.approx(0.003)
    assert 0 < train.Tensors("update_ratio/conv_1/kernel")[0].tensor_proto.float_val[0] < 1
    assert {"weights/conv_1/kernel", "gradients/conv_1/kernel", "activations/conv_1"} <= train.PluginTagToContent(
        "histograms"
    ).keys()
    assert list(train.PluginTagToContent("images")) == ["inputs"]
    assert "taken for" in next(iter(validation.PluginTagToContent("images")))
    assert any("conv_1" in node.name for node in train.Graph().node)
    assert b"batch_size" in b"".join(validation.PluginTagToContent("hparams").values())
