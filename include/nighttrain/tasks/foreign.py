"""Calling an adopted model like any other: from our raw inputs to its tensors, and from its output to ours."""

from collections.abc import Callable

import numpy as np

from nighttrain.features.base import Feed
from nighttrain.store import Record
from nighttrain.tasks.base.outputs import Outputs, concatenate, take
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.registry import TASKS


class TensorInfo(Record):
    name: str
    dtype: str
    shape: list[int | None]
    quantization: tuple[float, int] | None = None
    """The scale and the zero point, if it is quantized."""


class InputMapping(Record):
    """One of the model's inputs, and those of our inputs that are put side by side to make it."""

    tensor: TensorInfo
    sources: tuple[str, ...]
    pixel_range: tuple[float, float] | None = None

    def value(self, feed: Feed) -> np.ndarray:
        tensor, parts = self.tensor, [feed[name] for name in self.sources]
        values = np.stack(parts, axis=1) if len(parts) > 1 else parts[0]
        if self.pixel_range:
            low, high = self.pixel_range
            values = low + values.astype(np.float32) * (high - low) / 255
        if tensor.quantization and values.dtype.kind == "f":
            limits = np.iinfo(tensor.dtype)
            values = np.rint(values / tensor.quantization[0] + tensor.quantization[1]).clip(limits.min, limits.max)
        if tensor.dtype != "string" and np.dtype(tensor.dtype).kind != "f":
            values = np.nan_to_num(values)
        shape = [len(values), *(size or -1 for size in tensor.shape[1:])]
        return values.reshape(shape).astype(object if tensor.dtype == "string" else tensor.dtype)


class Adapter(Record):
    wires: tuple[InputMapping, ...]
    output: TensorInfo
    logits: bool = False

    def raw(self, run: Callable[..., Outputs], feed: Feed) -> np.ndarray:
        inputs = {wire.tensor.name: wire.value(feed) for wire in self.wires}
        rows = len(next(iter(inputs.values())))
        one_at_a_time = any(wire.tensor.shape[:1] == [1] for wire in self.wires)
        batches = [take(inputs, slice(row, row + 1)) for row in range(rows)] if one_at_a_time else [inputs]
        values = concatenate([run(batch) for batch in batches])[self.output.name].reshape(rows, -1).astype(np.float32)
        scale, zero = self.output.quantization or (1, 0)
        return (values - zero) * scale

    def around(self, run: Callable[..., Outputs], task: Task) -> Callable[[Feed], Outputs]:
        adoption = TASKS[task.kind].adoption
        assert adoption, "Only a task that can be adopted has an adapter."
        return lambda feed: adoption.interpret(task, self.raw(run, feed), self.logits)
