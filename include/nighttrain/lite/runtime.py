"""Running a `.tflite` file in the LiteRT worker, as an app would."""

import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nighttrain.errors import StageError
from nighttrain.worker import LITERT

Arrays = dict[str, np.ndarray]

_SECONDS_FOR_A_BATCH = 600
_TIMED_RUNS, _TIMED_SECONDS = 100, 1.0


class DoesNotRun(StageError):
    """LiteRT refused the file, or failed while running it."""


@dataclass(frozen=True)
class LiteModel:
    path: Path

    def __call__(self, feed: Arrays) -> Arrays:
        return LITERT.call_within(_SECONDS_FOR_A_BATCH, _run, self.path, feed)

    def latency_ms(self, feed: Arrays) -> tuple[float, float]:
        """Return the median and 95th percentile latency for the feed's first row, on one thread of this machine."""
        return LITERT.call_within(
            _SECONDS_FOR_A_BATCH, _measure_latency, self.path, {name: v[:1] for name, v in feed.items()}
        )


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


def _run(path: Path, feed: Arrays, threads: int = 2) -> Arrays:
    try:
        return _runner(path, threads, path.stat().st_mtime_ns)(**feed)
    except (RuntimeError, ValueError) as error:
        raise DoesNotRun(f"LiteRT cannot run {path.name}: {' '.join(str(error).split())}") from None


def _measure_latency(path: Path, row: Arrays) -> tuple[float, float]:
    _run(path, row, threads=1)
    seconds: list[float] = []
    while len(seconds) < _TIMED_RUNS and (sum(seconds) < _TIMED_SECONDS or len(seconds) < 5):
        start = time.perf_counter()
        _run(path, row, threads=1)
        seconds.append(time.perf_counter() - start)
    return 1000 * float(np.median(seconds)), 1000 * float(np.quantile(seconds, 0.95))
