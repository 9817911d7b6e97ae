"""Calling the function of a user's step. Its annotations decide its arguments, and its result becomes an artifact."""

import inspect
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from nighttrain import user_code
from nighttrain.decorator import Output, Reject
from nighttrain.errors import NighttrainError, SpecError, listing, quote, suggestion
from nighttrain.prediction.handles import Examples, Model
from nighttrain.releases.release import StepRun
from nighttrain.spec import Spec
from nighttrain.spec.sections.push import OwnStep
from nighttrain.store import Artifact, Draft, Store, build_artifact
from nighttrain.store.checksums import File

REVISION = 1
FILES = "files"


class Refused(NighttrainError):
    """A step refused the model. A refusal is never stored, so the step is run again each time."""

    def __init__(self, run: StepRun) -> None:
        super().__init__(run)
        self.run = run


@dataclass(frozen=True)
class StepCall:
    """Everything that a step may ask for, in a form that can be sent to the worker process."""

    spec: Spec
    step: OwnStep
    store: Store
    data_date: date
    artifacts: Mapping[type, tuple[str, Model | Examples]]
    """For each annotation, the key in the store and what the step is given."""
    earlier: Mapping[str, Artifact[StepRun]]
    release_key: str | None
    """The release that an action is for. It makes the action run for each release, even if it takes no model."""

    def run(self) -> Artifact[StepRun]:
        named = user_code.step_functions([self.step])
        with user_code.running_user_code(self.spec.file, named):
            function = user_code.load(self.step.function)
            if not hasattr(function, "nighttrain_cache"):
                raise self._wrong("is not a step. Put @nighttrain.step above it")
            arguments, inputs, outputs = self._arguments(function)

            def build(draft: Draft) -> StepRun:
                folder = draft.folder / FILES
                folder.mkdir()
                run = StepRun(name=self.step.name, function=self.step.function, inputs=inputs)
                value = self._called(run, lambda: function(**arguments, **dict.fromkeys(outputs, folder)))
                files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
                return run.model_copy(update={"value": self._plain(value, "returns"), "files": files})

            fresh = None if function.nighttrain_cache else secrets.token_hex(8)
            made_from = [
                REVISION,
                self.step.name,
                user_code.code_digest(self.spec.file, named),
                inputs,
                self.release_key,
                fresh,
            ]
            return build_artifact(self.store, "step", made_from, StepRun, build)

    def _arguments(self, function: Callable[..., Any]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """Return the arguments, the same as JSON for the lineage, and the names of the output folder parameters."""
        hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
        given = self.step.arguments
        if unknown := [name for name in given if name not in parameters]:
            raise self._wrong(
                f"has no parameter {quote(unknown[0])}.{suggestion(unknown[0], parameters)} "
                f"It has {listing(parameters)}"
            )
        arguments: dict[str, Any] = {}
        inputs: dict[str, Any] = {}
        outputs = []
        for name, parameter in parameters.items():
            kind = hints.get(name)
            if kind is None or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise self._wrong(f"needs a type annotation on {name}, and cannot take *args or **kwargs")
            if kind is Output:
                outputs.append(name)
            elif kind in (Model, Examples):
                key, arguments[name] = self.artifacts[kind]
                inputs[name] = {"artifact": key}
            elif source := self.step.fed_by.get(name):
                made = self.earlier[source]
                value = made.folder / FILES if kind is Path else self._typed(name, kind, made.summary.value)
                arguments[name], inputs[name] = value, {"from": source, "artifact": made.key}
                inputs[name] |= {} if kind is Path else {"value": made.summary.value}
            else:
                default = self.data_date if name == "data_date" else parameter.default
                value = given.get(name, default)
                if value is parameter.empty:
                    raise self._wrong(f"needs {name}. Add it under `with`")
                arguments[name] = self._typed(name, kind, value)
                inputs[name] = self._plain(arguments[name], f"has as {name}")
                # A check runs again when a file that it is given changes. An action may write to such a file itself.
                path = arguments[name]
                if self.release_key is None and isinstance(path, Path) and path.is_file():
                    inputs[name] = {"path": str(path), "sha256": File.at(path).sha256}
        return arguments, inputs, outputs

    def _called(self, run: StepRun, call: Callable[[], Any]) -> Any:
        try:
            value = call()
        except (Reject, AssertionError) as error:
            raise Refused(run.model_copy(update={"refusal": str(error) or "An assertion does not hold."})) from None
        if isinstance(value, bool | np.bool_) and not value and self.release_key is None:
            raise Refused(run.model_copy(update={"refusal": "It returned False."}))
        return value

    def _typed(self, name: str, kind: Any, value: Any) -> Any:
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise self._wrong(f"cannot take {quote(value)} as {name}: {error.errors()[0]['msg']}") from None
        except PydanticSchemaGenerationError:
            raise self._wrong(
                f"cannot be given {name} as {kind}. Use a plain type, Model, Examples or Output"
            ) from None

    def _plain(self, value: Any, what: str) -> Any:
        def from_numpy(item: Any) -> Any:
            if isinstance(item, np.ndarray | np.generic):
                return item.tolist()
            raise self._wrong(
                f"{what} a {type(item).__name__}. Use numbers, text, lists and dicts, or an Output folder"
            )

        return to_jsonable_python(value, fallback=from_numpy, inf_nan_mode="null")

    def _wrong(self, what: str) -> SpecError:
        return SpecError(f"{self.spec.file.name}: {self.step.function}, of the step {self.step.name}, {what}.")
