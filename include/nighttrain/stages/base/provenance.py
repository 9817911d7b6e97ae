"""The settings and the code that each stage of a run really used.

Under Airflow every task reads the spec again, and a run can wait days for an approval. So the spec that push sees may
not be the one that the model was trained with.
"""

from collections.abc import Mapping
from typing import Any

from nighttrain import user_code
from nighttrain.spec import Spec
from nighttrain.spec.section import dotted
from nighttrain.stages.base.stage import Stage
from nighttrain.store import Record


class Provenance(Record):
    settings: dict[str, Any]
    code: list[tuple[str, str]]
    """Each of the user's modules that the stage runs, with its SHA-256."""

    @classmethod
    def of(cls, spec: Spec, stage: Stage) -> "Provenance":
        functions = stage.user_functions(spec) if stage.user_functions else {}
        return cls(settings=spec.model_dump(mode="json"), code=user_code.source_digest(spec.file, functions))


def settings_used(by_stage: Mapping[Stage, Provenance]) -> dict[str, Any]:
    """Return one spec in which each section is as the stage that reads it had it. The last stage gives the others."""
    settings = dict(list(by_stage.values())[-1].settings)
    for stage, provenance in by_stage.items():
        for section in stage.sections:
            settings[section] = provenance.settings.get(section)
    return settings


def differing_settings(by_stage: Mapping[Stage, Provenance]) -> dict[str, dict[str, Any]]:
    """Return, for each stage, the dotted keys that had another value when it ran than they have in `settings_used`."""
    used = dotted(settings_used(by_stage))
    differing = {}
    for stage, provenance in by_stage.items():
        if keys := {key: value for key, value in dotted(provenance.settings).items() if value != used.get(key)}:
            differing[stage.name] = keys
    return differing


def code_used(by_stage: Mapping[Stage, Provenance]) -> list[tuple[str, str]]:
    """Return the modules that any stage ran. One that was edited between two stages is listed twice."""
    return list(dict.fromkeys(module for provenance in by_stage.values() for module in provenance.code))
