"""The names at the top of the package `nighttrain`, with their signatures and members."""

import dataclasses
import inspect

import nighttrain
from tests.upgrade.surface.spec import MINIMAL_SPEC

# A result inherits these from the store's documents. They were never documented.
STORAGE_METHODS = {"find", "read", "to_bytes"}


def python_facts():
    for name in nighttrain.__all__:
        subject, value = f"python nighttrain.{name}", getattr(nighttrain, name)
        yield f"{subject} exists"
        if inspect.isfunction(value):
            yield from signature_facts(subject, value)
        elif inspect.isclass(value):
            yield from _class_facts(subject, value)
    yield from signature_facts("python nighttrain.Pipeline", nighttrain.Pipeline)
    for name in vars(nighttrain.Pipeline(MINIMAL_SPEC)):
        if not name.startswith("_"):
            yield f"python nighttrain.Pipeline.{name} exists"


def signature_facts(subject, function):
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    yield from parameter_facts(subject, parameters)


def parameter_facts(subject, parameters):
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = sorted(parameter.name for parameter in named if parameter.default is parameter.empty)
    yield f"{subject}() requires {', '.join(required) or 'nothing'}"
    for position, parameter in enumerate(named, 1):
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{subject}({parameter.name}) can be argument {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{subject}({parameter.name}) can be given by name"
        if parameter.default is not parameter.empty:
            yield f"{subject}({parameter.name}) has the default {parameter.default!r}"


def _class_facts(subject, cls):
    for base in cls.__mro__[1:]:
        if base is Exception or base.__name__ in nighttrain.__all__:
            yield f"{subject} is a subclass of {base.__name__}"

    own_classes = [base for base in cls.__mro__ if base.__module__.startswith("nighttrain")]
    names = {name for base in own_classes for name in vars(base)}
    names |= set(getattr(cls, "model_fields", ()))
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    for name in names - STORAGE_METHODS - {"model_config"}:
        if name.startswith("_"):
            continue
        yield f"{subject}.{name} exists"
        member = getattr(cls, name, None)
        if inspect.isfunction(member):
            yield from signature_facts(f"{subject}.{name}", member)
        elif isinstance(member, int):
            yield f"{subject}.{name} is {member}"
