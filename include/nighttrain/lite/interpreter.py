"""The functions that run in the LiteRT worker. This module imports little, so that the worker starts quickly."""

import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nighttrain.errors import StageError

Arrays = dict[str, np.ndarray]

_TIMED_RUNS, _TIMED_SECONDS = 100, 1.0


class DoesNotRun(StageError):
    """LiteRT refused the file, or failed while running it."""


def each_row(feed: Arrays) -> list[Arrays]:
    rows = len(next(iter(feed.values())))
    return [{name: values[row : row + 1] for name, values in feed.items()} for row in range(rows)]


@lru_cache(maxsize=2)
def _runner(path: Path, threads: int, modified: int) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
    if signatures := list(interpreter.get_signature_list()):
        return interpreter.get_signature_runner(signatures[0])

    def without_signature(**feed: np.ndarray) -> Arrays:
        inputs = {tensor["index"]: feed[tensor["name"]] for tensor in interpreter.get_input_details()}
        for index, values in inputs.items():
            interpreter.resize_tensor_input(index, values.shape)
        interpreter.allocate_tensors()
        for index, values in inputs.items():
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return {tensor["name"]: interpreter.get_tensor(tensor["index"]) for tensor in interpreter.get_output_details()}

    return without_signature


def run_batch(path: Path, feed: Arrays, threads: int = 2) -> Arrays:
    try:
        return _runner(path, threads, path.stat().st_mtime_ns)(**feed)
    except (RuntimeError, ValueError) as error:
        raise DoesNotRun(f"LiteRT cannot run {path.name}: {' '.join(str(error).split())}") from None


def run_each_row(path: Path, feed: Arrays) -> Arrays:
    outputs = [run_batch(path, row) for row in each_row(feed)]
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


def measure_latency(path: Path, row: Arrays) -> tuple[float, float]:
    run_batch(path, row, threads=1)
    seconds: list[float] = []
    while len(seconds) < _TIMED_RUNS and (sum(seconds) < _TIMED_SECONDS or len(seconds) < 5):
        start = time.perf_counter()
        run_batch(path, row, threads=1)
        seconds.append(time.perf_counter() - start)
    return 1000 * float(np.median(seconds)), 1000 * float(np.quantile(seconds, 0.95))
