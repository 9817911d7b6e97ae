import importlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from nighttrain.errors import StageError
from nighttrain.stages.registry import STAGES
from nighttrain.worker import LITERT, Worker
from tests.project import wait_until


@pytest.fixture(params=["started", "forked"])
def worker(request):
    worker = Worker("trial")
    if request.param == "forked":
        worker.keep_warm("wave")
    yield worker
    worker.stop()
    if worker._fork_server:
        worker._fork_server[0].close()


def test_the_litert_worker_cannot_import_tensorflow():
    with pytest.raises(StageError, match="ModuleNotFoundError"):
        LITERT.call(importlib.import_module, "tensorflow")


def test_an_abort_is_an_error_and_the_next_call_gets_a_new_process(worker):
    first = worker.call(os.getpid)
    with pytest.raises(StageError, match="The trial process was ended by SIGABRT"):
        worker.call(os.abort)
    assert worker.call(os.getpid) not in (first, os.getpid())


def test_a_hang_is_ended(worker):
    hung = worker.call(os.getpid)
    with pytest.raises(StageError, match=r"gave no answer in 0\.2 s"):
        worker.call_within(0.2, time.sleep, 600)
    wait_until(lambda: not psutil.pid_exists(hung))


@pytest.mark.parametrize("first", ["pass", "w.keep_warm()"])
def test_a_busy_worker_ends_when_its_parent_is_killed(first):
    script = (
        f"import os, time; from nighttrain.worker import LITERT as w; {first}; print(w.call(os.getpid), flush=True); "
        "w.call(time.sleep, 600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(600):
        try:
            if child.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    child.kill()
    pytest.fail("the worker outlived its parent")


def test_a_preload_that_fails_is_left_to_the_call_that_needs_it(worker):
    worker.preload("no_such_module", "wave")
    assert worker.call(eval, "'wave' in __import__('sys').modules")
    with pytest.raises(StageError, match="No module named 'no_such_module'"):
        worker.call(importlib.import_module, "no_such_module")


def test_what_keras_is_spared_can_still_be_imported(worker):
    worker.preload("tensorflow", "nighttrain.training.fit")
    assert not worker.call(eval, "{'pandas', 'scipy', 'sklearn'} & set(__import__('sys').modules)")
    assert worker.call(eval, "__import__('sklearn').__name__") == "sklearn"


def test_a_worker_that_was_ended_while_idle_is_replaced_without_an_error(worker):
    first = psutil.Process(worker.call(os.getpid))
    first.kill()
    wait_until(lambda: worker._running[0].poll() is not None)
    assert worker.call(os.getpid) != first.pid


def test_a_running_worker_follows_our_environment_and_working_folder(worker, monkeypatch, tmp_path):
    monkeypatch.setenv("GOES", "soon")
    worker.preload()
    monkeypatch.delenv("GOES")
    monkeypatch.setenv("COMES", "late")
    monkeypatch.chdir(tmp_path)
    assert [worker.call(os.getenv, name) for name in ("GOES", "COMES")] == [None, "late"]
    assert worker.call(os.getcwd) == str(tmp_path)


ONE_FORKED_TASK = """
import os, sys
from nighttrain.worker import LITERT as worker
worker.keep_warm("wave")
if os.fork() == 0:
    os.environ["TASK"] = "train"
    sys.path.append("added by the task")
    seen = "'wave' in sys.modules, os.environ['TASK'], sys.path[-1]"
    print(worker.call(eval, f"(lambda os, sys: ({seen}))(__import__('os'), __import__('sys'))"), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_fork_gets_a_warm_worker_with_its_own_environment_and_the_server_ends_with_them():
    # The output ends only when the fork server, which shares it, has ended too.
    done = subprocess.run([sys.executable, "-c", ONE_FORKED_TASK], capture_output=True, text=True, timeout=120)

    assert done.stdout.strip() == "(True, 'train', 'added by the task')", done.stderr


def test_workers_still_start_after_the_fork_server_was_killed():
    worker = Worker("trial")
    worker.keep_warm()
    server = psutil.Process(worker.call(os.getppid)).parent()
    worker.stop()
    server.kill()
    server.wait()

    assert worker.call(os.getppid) == os.getpid()
    worker.stop()
    worker._fork_server[0].close()


@pytest.mark.slow
def test_the_imports_of_the_fork_server_do_not_start_tensorflows_runtime():
    worker = Worker("trial")
    worker.preload("tensorflow", *filter(None, (stage.preload for stage in STAGES)))
    context = "__import__('sys').modules['tensorflow.python.eager.context'].context()"

    assert not worker.call(eval, f"{context}._initialized or {context}._physical_devices is not None")
    worker.stop()


def test_forked_workers_do_not_draw_the_same_random_numbers():
    worker, drawn = Worker("trial"), set()
    worker.keep_warm("numpy.random")

    for _ in range(2):
        drawn.add(worker.call(eval, "__import__('numpy').random.rand()"))
        worker.stop()

    assert len(drawn) == 2
    worker._fork_server[0].close()
