"""Jobs that really train."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.project import QUICK, VERTEX, Project, customers, text, wait_until
from tests.series import write_sales
from tests.signals import write_readings, write_sounds

OWN_CODE = """
import keras
from parts.widths import WIDTH

def build(inputs, spec):
    hidden = keras.layers.BatchNormalization(momentum=0.8)(keras.layers.Dense(WIDTH, activation="relu")(inputs))
    return keras.Model(inputs, keras.layers.Dropout(0.1)(hidden))

class Dawdle(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch + 1
        print("starting epoch", self.epoch, flush=True)

    def on_train_batch_begin(self, batch, logs=None):
        import os
        from nighttrain.training.job import stop_soon
        if (self.epoch, batch) == (2, 0) and "TF_CONFIG" in os.environ:
            print("waiting to be pre-empted", flush=True)
            stop_soon.wait(120)

def callbacks(spec):
    return [Dawdle()]
"""


def with_own_code(project, **train):
    project.write("data.csv", customers(3000))
    project.write("own.py", OWN_CODE)
    project.write("parts/__init__.py", "")
    project.write("parts/widths.py", "WIDTH = 24\n")
    project.write_spec(model={"function": "own:build"}, train=QUICK | {"batch_size": 16} | train)
    return project


def model_id(project):
    return project.history.current.entry.model_id


@pytest.mark.slow
def test_a_job_that_is_preempted_within_an_epoch_ends_with_the_model_that_is_trained_locally(in_cloud, vertex):
    with_own_code(in_cloud, callbacks="own:callbacks", vertex=VERTEX | {"spot": True})
    with ThreadPoolExecutor() as thread:
        running = thread.submit(in_cloud.run)
        wait_until(lambda: running.done() or (vertex.jobs and vertex.jobs[0].processes))
        (job,) = vertex.jobs
        wait_until(lambda: running.done() or "waiting to be pre-empted" in job.log())
        job.preempt()
        assert running.result()["outcome"] == "pushed"
    before, after = job.log().split("Resuming after step 64 of epoch 2")
    assert ("starting epoch 1" in before, "starting epoch 1" in after) == (True, False)
    assert (len(vertex.jobs), in_cloud.store.children("checkpoints")) == (1, [])
    assert any("tfevents" in name for name in in_cloud.store.sizes("tensorboard"))

    local = with_own_code(Project(in_cloud.folder / "local"), callbacks="own:callbacks")
    assert local.run()["outcome"] == "pushed"
    assert model_id(local) == model_id(in_cloud)
    assert in_cloud.run()["outcome"] == "unchanged"
    assert len(vertex.jobs) == 1


@pytest.mark.slow
def test_two_replicas_each_read_their_share_and_train_one_model_as_good_as_one_process(in_cloud, vertex):
    for project, more in (
        (in_cloud, {"vertex": VERTEX | {"replicas": 2}}),
        (local := Project(in_cloud.folder / "local"), {}),
    ):
        with_own_code(project, batch_size=128, **more)
        project.write("data.csv", customers(20_000))
    shared, alone = in_cloud.run("--until", "evaluate"), local.run("--until", "evaluate")
    (job,), rows = vertex.jobs, shared["rows"]["train"]
    assert f"Reading {(rows + 1) // 2} of the {rows} training rows" in job.log("chief-0")
    assert f"Reading {rows // 2} of the {rows} training rows" in job.log("worker-0")
    assert "The model is in" not in job.log("worker-0")
    assert len([name for name in in_cloud.store.sizes("tensorboard") if "/train/" in name]) == 1
    assert abs(shared["metrics"]["candidate"]["accuracy"] - alone["metrics"]["candidate"]["accuracy"]) < 0.01


def test_an_error_in_the_job_comes_back_with_the_users_own_line(in_cloud, vertex):
    in_cloud.write("own.py", "def build(inputs, spec):\n    raise RuntimeError('no such layer')\n")
    said = text(in_cloud.run("--set", "model.function=own:build", status=1))
    assert "ended as FAILED" in said
    assert "exited with a non-zero status of 1" in said
    assert "Your code raised RuntimeError: no such layer" in said
    assert 'own.py", line 2' in said


@pytest.mark.slow
def test_a_job_with_a_gpu_that_the_image_cannot_use_stops_at_once(in_cloud):
    result = in_cloud.run("--set", "train.vertex.accelerator_type=NVIDIA_TESLA_T4", status=2)
    assert (result["outcome"], "--build-arg GPU=1" in text(result)) == ("stopped", True)


@pytest.mark.slow
@pytest.mark.parametrize("write", [write_sounds, write_readings])
def test_signals_are_trained_on_in_a_job(in_cloud, vertex, write):
    write(in_cloud, train=QUICK | {"vertex": VERTEX})

    result = in_cloud.run()

    assert (result["outcome"], len(vertex.jobs)) == ("pushed", 1)
    assert result["metrics"]["tflite"]["accuracy"] > 0.9


@pytest.mark.slow
def test_a_forecaster_is_trained_in_a_job(in_cloud, vertex):
    write_sales(in_cloud, train=QUICK | {"vertex": VERTEX})

    result = in_cloud.run()

    assert (result["outcome"], len(vertex.jobs)) == ("pushed", 1)
