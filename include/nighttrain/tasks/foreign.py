"""Calling a model that Nighttrain did not make as if it had: from our feed to its inputs, and back from its outputs."""

from collections.abc import Callable, Mapping

import numpy as np

from nighttrain.store import Record
from nighttrain.tasks.base.metric import Outputs
from nighttrain.tasks.base.task import Task, concatenate, take

Arrays = Mapping[str, np.ndarray]


class TensorInfo(Record):
    name: str
    dtype: str
    shape: list[int | None]
    quantization: tuple[float, int] | None = None
    """Scale and zero point."""


class Wire(Record):
    """One of the model's inputs, and which of ours it is made from, side by side."""

    tensor: TensorInfo
    sources: tuple[str, ...]
    pixel_range: tuple[float, float] | None = None

    def value(self, feed: Arrays) -> np.ndarray:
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
    wires: tuple[Wire, ...]
    output: TensorInfo
    logits: bool = False

    def raw(self, run: Callable[..., Outputs], feed: Arrays) -> np.ndarray:
        inputs = {wire.tensor.name: wire.value(feed) for wire in self.wires}
        rows = len(next(iter(inputs.values())))
        one_at_a_time = any(wire.tensor.shape[:1] == [1] for wire in self.wires)
        batches = [take(inputs, slice(row, row + 1)) for row in range(rows)] if one_at_a_time else [inputs]
        values = concatenate([run(batch) for batch in batches])[self.output.name].reshape(rows, -1).astype(np.float32)
        scale, zero = self.output.quantization or (1, 0)
        return (values - zero) * scale

    def around(self, run: Callable[..., Outputs], task: Task) -> Callable[[Arrays], Outputs]:
        return lambda feed: task.interpret(self.raw(run, feed), self.logits)
