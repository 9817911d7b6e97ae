"""Threads that share the workers and the user's modules each get their own answers."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nighttrain
from nighttrain import user_code
from nighttrain.worker import LITERT
from tests.project import Project, customers


def in_threads(function, items):
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(function, items))


@pytest.mark.parametrize("runtime", ["tflite", "savedmodel"])
def test_each_thread_gets_its_own_predictions(released, runtime):
    model = nighttrain.Pipeline(released.spec_path, store=released.location).release()

    def predict(seed):
        return model.predict(customers(5, seed), runtime=runtime)["probability"].tolist()

    alone = [pytest.approx(predict(seed), abs=1e-5) for seed in range(8)]
    assert in_threads(predict, list(range(8)) * 8) == alone * 8


def test_threads_run_pipelines_whose_modules_have_the_same_name(tmp_path):
    pipelines = []
    for number in range(4):
        project = Project(tmp_path / str(number))
        project.customers({"prepare": "own:prepare"})
        project.write(
            "own.py",
            f"import time\ntime.sleep(0.05)\n\ndef prepare(frame):\n    return frame.head({1000 + number})\n",
        )
        pipelines.append(nighttrain.Pipeline(project.spec_path, store=project.location))
    path_before = list(sys.path)
    counts = in_threads(lambda pipeline: pipeline.run(until="ingest").rows, pipelines)
    assert [rows.train + rows.validation + rows.test for rows in counts] == [1000, 1001, 1002, 1003]
    assert (sys.path, "own" in sys.modules) == (path_before, False)


def test_a_thread_that_finishes_does_not_take_the_users_module_from_another(project):
    project.customers({"prepare": "own:prepare"})
    project.write("own.py", "def prepare(frame):\n    return frame\n")
    named = {"data.prepare": "own:prepare"}

    def load():
        with user_code.running_user_code(project.spec.file, named):
            return user_code.load("own:prepare")

    with user_code.running_user_code(project.spec.file, named):
        function = user_code.load("own:prepare")
        other = threading.Thread(target=load)
        other.start()
        other.join()
        assert user_code.load("own:prepare") is function


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_leaves_its_parents_worker_alone():
    worker = LITERT.call(os.getpid)
    child = multiprocessing.get_context("fork").Process(target=LITERT.call, args=(os.getpid,))
    child.start()
    child.join()
    assert (child.exitcode, LITERT.call(os.getpid)) == (0, worker)
