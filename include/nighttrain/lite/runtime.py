"""Running a `.tflite` file in the LiteRT worker, as an app would."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nighttrain.errors import StageError
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.tasks.signature import Signature
from nighttrain.worker import LITERT

Arrays = dict[str, np.ndarray]

_SECONDS_FOR_A_BATCH = 600
_TIMED_RUNS, _TIMED_SECONDS = 100, 1.0


class DoesNotRun(StageError):
    """LiteRT refused the file, or failed while running it."""


@dataclass(frozen=True)
class LiteModel:
    path: Path
    portable_inputs: Sequence[Input] = ()
    """A portable file has these inputs. It is given the same feed as any model, and run for one row at a time."""

    def __call__(self, feed: Arrays) -> Arrays:
        run = _run_each_row if self.portable_inputs else _run
        return LITERT.call_within(_SECONDS_FOR_A_BATCH, run, self.path, self.tensors(feed))

    def latency_ms(self, feed: Arrays) -> tuple[float, float]:
        """Return the median and 95th percentile latency for the feed's first row, on one thread of this machine."""
        row = self.tensors({name: values[:1] for name, values in feed.items()})
        return LITERT.call_within(_SECONDS_FOR_A_BATCH, _measure_latency, self.path, row)

    def tensors(self, feed: Arrays) -> Arrays:
        return in_portable_form(feed, self.portable_inputs)


def file_runner(path: Path, signature: Signature, portable: bool) -> LiteModel:
    return LiteModel(path, signature.all_inputs if portable else ())


def in_portable_form(feed: Arrays, inputs: Sequence[Input]) -> Arrays:
    return feed | {item.name: input_type_of(item).to_portable(feed[item.name]) for item in inputs}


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


def _run(path: Path, feed: Arrays, threads: int = 2) -> Arrays:
    try:
        return _runner(path, threads, path.stat().st_mtime_ns)(**feed)
    except (RuntimeError, ValueError) as error:
        raise DoesNotRun(f"LiteRT cannot run {path.name}: {' '.join(str(error).split())}") from None


def _run_each_row(path: Path, feed: Arrays) -> Arrays:
    outputs = [_run(path, row) for row in each_row(feed)]
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


def _measure_latency(path: Path, row: Arrays) -> tuple[float, float]:
    _run(path, row, threads=1)
    seconds: list[float] = []
    while len(seconds) < _TIMED_RUNS and (sum(seconds) < _TIMED_SECONDS or len(seconds) < 5):
        start = time.perf_counter()
        _run(path, row, threads=1)
        seconds.append(time.perf_counter() - start)
    return 1000 * float(np.median(seconds)), 1000 * float(np.quantile(seconds, 0.95))
