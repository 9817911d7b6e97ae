"""A model's inputs and outputs, as the clients' templates see them."""

import math
from dataclasses import dataclass

from nighttrain.features.registry import input_type_of
from nighttrain.releases.clients.language import Language
from nighttrain.tasks.signature import Signature


@dataclass(frozen=True)
class ClientTensor:
    name: str
    identifier: str
    dtype: str
    shape: tuple[int, ...]
    """The shape of one row's value. It is empty for a single value, and -1 stands for the number of classes."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class ClientInput(ClientTensor):
    given_as: str
    """What the app passes: a "number", a "text", a "date" or an "array"."""
    holds: str
    is_ignored: bool


def client_inputs(signature: Signature, portable: bool, language: Language) -> list[ClientInput]:
    """Return the inputs in the order of their names, which does not change when one becomes ignored."""
    identifiers = language.identifiers(item.name for item in signature.all_inputs)
    inputs = []
    for item in sorted(signature.all_inputs, key=lambda item: item.name):
        kind, is_ignored = input_type_of(item), item in signature.ignored
        form = kind.tensor(item, portable)
        inputs.append(
            ClientInput(
                item.name, identifiers[item.name], form.dtype, form.shape, kind.given_as, kind.holds, is_ignored
            )
        )
    return inputs


def client_outputs(signature: Signature, language: Language) -> list[ClientTensor]:
    outputs = signature.task.describe_outputs()
    identifiers = language.identifiers(outputs)
    return [
        ClientTensor(name, identifiers[name], output.dtype, (-1,) if output.has_one_for_each_class else output.shape)
        for name, output in outputs.items()
    ]
