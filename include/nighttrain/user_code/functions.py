"""Listing the user's functions that a spec names."""

from collections.abc import Iterable, Mapping

from nighttrain.spec import Spec
from nighttrain.spec.sections.push import OwnStep

NamedFunctions = Mapping[str, str]
"""Each function as `module:function`, under the spec key that names it. Messages quote that key."""


def training_functions(spec: Spec) -> NamedFunctions:
    named = {
        "model.function": spec.model.function,
        "train.callbacks": spec.train.callbacks,
        "train.dataset": spec.train.dataset,
    }
    return {key: name for key, name in named.items() if name}


def data_functions(spec: Spec) -> NamedFunctions:
    named = {"data.source": spec.data.function, "data.prepare": spec.data.prepare}
    return {key: name for key, name in named.items() if name}


def step_functions(steps: Iterable[OwnStep]) -> NamedFunctions:
    return {f"the step {step.name}": step.function for step in steps}


def all_functions(spec: Spec) -> NamedFunctions:
    return {**data_functions(spec), **training_functions(spec), **step_functions(spec.push.steps)}
