"""The contract: what an app relies on when it calls a release."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from nighttrain.errors import listing, quote
from nighttrain.features.image.decoding import FULL_RANGE
from nighttrain.features.image.ranges import scaling_rule
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import PixelRange
from nighttrain.store import Record
from nighttrain.tasks.foreign import TensorInfo
from nighttrain.tasks.signature import ModelSummary


class ContractTensor(Record):
    dtype: str
    shape: tuple[int | str, ...]
    """A word stands for a size that may vary: "rows" from call to call, and "classes" from release to release."""

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"

    @classmethod
    def of(cls, tensor: TensorInfo) -> Self:
        return cls(dtype=tensor.dtype, shape=tuple("rows" if size is None else size for size in tensor.shape))

    def admits(self, tensor: TensorInfo) -> bool:
        """Return whether a file's tensor has this type and shape, as far as the file states its sizes."""
        if tensor.dtype != self.dtype or len(tensor.shape) != len(self.shape):
            return False
        sizes = zip(self.shape, tensor.shape, strict=True)
        return all(found in (None, size) or size == "classes" for size, found in sizes)


class Contract(Record):
    inputs: dict[str, ContractTensor]
    outputs: dict[str, ContractTensor]
    label: str
    classes: tuple[str, ...]
    """A later release may append classes. Each class keeps its index."""
    pixel_range: PixelRange = FULL_RANGE
    """The values of a 16-bit image that become 0 and 255."""
    timezone: str | None
    """An app gives a plain date as midnight in this time zone. It is None if no input is a date."""
    conventions: dict[str, str] = {}
    """What an input's type and shape do not show, such as a sound's sample rate, by the input's name."""
    output_conventions: dict[str, str] = {}

    @classmethod
    def of(cls, model: ModelSummary, portable: bool) -> Self:
        signature, rows = model.signature, 1 if portable else "rows"
        inputs, outputs = {}, {}
        if model.adapter:
            inputs = {wire.tensor.name: ContractTensor.of(wire.tensor) for wire in model.adapter.wires}
            outputs = {model.adapter.output.name: ContractTensor.of(model.adapter.output)}
        else:
            for item in signature.all_inputs:
                form = input_type_of(item).tensor(item, portable)
                inputs[item.name] = ContractTensor(dtype=form.dtype, shape=(rows, *form.shape))
            for name, output in signature.task.describe_outputs().items():
                shape = ("classes",) if output.has_one_for_each_class else output.shape
                outputs[name] = ContractTensor(dtype=output.dtype, shape=(rows, *shape))
        has_dates = any(input_type_of(item).depends_on_timezone for item in signature.all_inputs)
        return cls(
            inputs=inputs,
            outputs=outputs,
            label=signature.label,
            classes=tuple(signature.task.class_names),
            pixel_range=signature.pixel_range or FULL_RANGE,
            timezone=signature.timezone if has_dates else None,
            conventions={
                item.name: text for item in signature.inputs if (text := input_type_of(item).convention(item))
            },
            output_conventions={
                name: output.convention
                for name, output in signature.task.describe_outputs().items()
                if output.convention
            },
        )

    def changes_from(self, earlier: Self) -> list[str]:
        """Say what an app that was written for the earlier contract must change. It is empty if the app still works."""
        changes = [
            *_changed_tensors("input", "Give", earlier.inputs, self.inputs),
            *_changed_tensors("output", "Read", earlier.outputs, self.outputs),
        ]
        if self.pixel_range != earlier.pixel_range:
            changes.append(f"Scale images of more than 8 bits differently: {scaling_rule(self.pixel_range)}.")
        for name, convention in self.conventions.items():
            if convention != earlier.conventions.get(name, convention):
                changes.append(f"Give the input {quote(name)} as {convention} instead of {earlier.conventions[name]}.")
        for name, convention in self.output_conventions.items():
            if convention != (before := earlier.output_conventions.get(name, convention)):
                changes.append(f"Read the output {quote(name)} as {convention} instead of {before}.")
        if self.label != earlier.label:
            changes.append(f"The model predicts {quote(self.label)} instead of {quote(earlier.label)}.")
        if earlier.timezone and self.timezone not in (None, earlier.timezone):
            changes.append(f"Give a plain date as midnight in {self.timezone} instead of {earlier.timezone}.")
        if self.classes[: len(earlier.classes)] != earlier.classes:
            now, before = listing(self.classes) or "none", listing(earlier.classes)
            changes.append(f"The classes, in order, are {now} instead of {before}.")
        return changes

    def violations(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Iterator[str]:
        """Yield a sentence for each way in which a file with these tensors departs from the contract."""
        for side, promised, tensors in (("input", self.inputs, inputs), ("output", self.outputs, outputs)):
            found = {tensor.name: tensor for tensor in tensors}
            for name in sorted(promised.keys() | found.keys()):
                if name not in found:
                    yield f"It lacks the {side} {quote(name)}, which its contract has."
                elif name not in promised:
                    yield f"It has the {side} {quote(name)}, which its contract lacks."
                elif not promised[name].admits(found[name]):
                    actual = ContractTensor.of(found[name])
                    yield f"Its {side} {quote(name)} is {actual}, and its contract says {promised[name]}."


def contract_number(contract: Contract, earlier: Mapping[int, Contract], highest: int) -> int:
    """Return the number of the first earlier contract that this one keeps, or else the number after `highest`."""
    return next((number for number, other in earlier.items() if not contract.changes_from(other)), highest + 1)


def _changed_tensors(
    side: str, verb: str, before: Mapping[str, ContractTensor], now: Mapping[str, ContractTensor]
) -> Iterator[str]:
    for name, tensor in now.items():
        if name not in before:
            yield f"{verb} the new {side} {quote(name)}, which is {tensor}."
        elif tensor != before[name]:
            yield f"{verb} the {side} {quote(name)} as {tensor} instead of {before[name]}."
    for name in before:
        if name not in now:
            yield f"The {side} {quote(name)} is gone."
