"""The settings and the code that each stage of a run really used.

Under Airflow every task reads the spec anew, and a run can wait days for an approval. So the spec that push sees may
not be the one that the model was trained with.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from nighttrain import user_code
from nighttrain.spec import Spec
from nighttrain.store import Record

# The stage that has the last word on each part of the spec. Push has it on all the others.
_READ_BY = {
    "data": "ingest",
    "timezone": "ingest",
    "validate": "validate",
    "task": "train",
    "model": "train",
    "train": "train",
    "evaluate": "evaluate",
    "export": "export",
}


class Provenance(Record):
    settings: dict[str, Any]
    code: list[tuple[str, str]]
    """Each of the user's modules that the stage runs, with its SHA-256."""

    @classmethod
    def of(cls, spec: Spec, stage: str) -> "Provenance":
        functions = {step.name: {f"the step {step.name}": step.function} for step in spec.push.steps}
        functions["ingest"] = dict(user_code.data_functions(spec))
        functions["train"] = dict(user_code.training_functions(spec))
        functions["push"] = {f"the step {step.name}": step.function for step in spec.push.actions}
        code = user_code.source_digest(spec.file, functions.get(stage, {}))
        return cls(settings=spec.model_dump(mode="json"), code=code)


def settings_used(by_stage: Mapping[str, Provenance]) -> dict[str, Any]:
    """One spec, in which each section is as the stage that reads it had it."""
    return {name: by_stage[_READ_BY.get(name, "push")].settings.get(name) for name in by_stage["push"].settings}


def differing_settings(by_stage: Mapping[str, Provenance]) -> dict[str, dict[str, Any]]:
    """For each stage, the dotted keys whose value was another than in `settings_used` when it ran."""
    used = dict(_flattened(settings_used(by_stage)))
    differing = {
        stage: {key: value for key, value in _flattened(provenance.settings) if value != used.get(key)}
        for stage, provenance in by_stage.items()
    }
    return {stage: keys for stage, keys in differing.items() if keys}


def code_used(by_stage: Mapping[str, Provenance]) -> list[tuple[str, str]]:
    """A module that was edited between two stages is listed twice."""
    return list(dict.fromkeys(module for provenance in by_stage.values() for module in provenance.code))


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
