"""Loading a spec from a YAML file and overrides. An error says what is wrong, and on which line."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nighttrain.errors import SpecError, listing, quote, suggestion
from nighttrain.spec.model import KeyConflict, Spec
from nighttrain.spec.yaml_file import Place, YamlFile

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text (in quotes, if it starts with { or [)",
    "string_too_short": "some text",
    "tuple_type": "a list",
    "dict_type": "keys with values",
    "model_type": "keys with values",
    "date_from_datetime_parsing": "a date such as 2024-03-01",
}


def load_spec(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Load a spec. `overrides` maps dotted keys to values, as in `{"train.epochs": 5}`."""
    file = YamlFile.read(Path(path), "spec")
    if not isinstance(file.content, dict):
        found = "the file is empty" if file.content is None else f"got {quote(file.content)}"
        hint = "" if Path(path).suffix.lower() in (".yaml", ".yml") else f" To make one: nighttrain init {path}"
        raise SpecError(f"{path}: expected a spec with the keys name, task and data; {found}.{hint}")
    for key, value in (overrides or {}).items():
        _override(file, key, value)
    spec = validated(Spec, file, overridden=list(overrides or ()))
    spec._file = Path(path).absolute()
    return spec


def restore_spec(content: Mapping[str, Any], path: Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Build a spec from its keys and values, as if it had been loaded from `path`."""
    file = YamlFile(path.name, copy.deepcopy(dict(content)))
    for key, value in (overrides or {}).items():
        _override(file, key, value)
    spec = validated(Spec, file, overridden=list(overrides or ()))
    spec._file = path
    return spec


def changed(spec: Spec, overrides: Mapping[str, Any]) -> Spec:
    """Return the spec with the overrides applied."""
    return restore_spec(spec.model_dump(mode="json", exclude_unset=True), spec.file, overrides) if overrides else spec


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse assignments such as `["train.epochs=5"]` into overrides. The values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise SpecError(f"--set expects KEY=VALUE, as in train.epochs=5, and got {quote(assignment)}.")
        overrides[key.strip()] = YamlFile.parse(value, f"--set {key}").content
    return overrides


def validated(model: type[M], file: YamlFile, overridden: Iterable[str] = ()) -> M:
    """Validate the file's content against the model, and raise one SpecError that lists the problems."""
    try:
        return model.model_validate(file.content)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key is also reported as a missing one. The misspelling is the more useful message.
    if unknown := [problem for problem in problems if problem["type"] == "extra_forbidden"]:
        problems = unknown + [problem for problem in problems if problem["type"] not in ("extra_forbidden", "missing")]
    messages: dict[Place, str] = {}
    for problem in problems[:10]:
        cause = problem.get("ctx", {}).get("error")
        place: Place = tuple(cause.key.split(".")) if isinstance(cause, KeyConflict) else problem["loc"]
        if any(earlier[: len(place)] == place for earlier in messages):
            continue  # The list is only "too short" because its one item was refused.
        key = ".".join(part for part in place if isinstance(part, str))
        setting = next((name for name in overridden if _overlap(key, name)), None)
        where = f"The override of {setting}" if setting else file.where(place)
        messages[place] = f"{where}: {_explain(model, key, problem)}"
    raise SpecError("\n".join(messages.values()))


def _overlap(key: str, other: str) -> bool:
    """Return whether two dotted keys are the same, or one is inside the other."""
    return f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}.")


def _override(file: YamlFile, key: str, value: Any) -> None:
    *sections, last = key.split(".")
    mapping = file.content
    for name in sections:
        if mapping.get(name) is None:
            mapping[name] = {}
        mapping = mapping[name]
        if not isinstance(mapping, dict):
            raise SpecError(f"The override of {key}: {name} holds a value, not keys. Set {name} as a whole.")
    mapping[last] = value


def _explain(model: type[BaseModel], key: str, problem: ErrorDetails) -> str:
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden":
        return _unknown_key(model, problem["loc"])
    if kind == "missing":
        return f"{key} needs more values." if isinstance(problem["loc"][-1], int) else f"{key} is required. Add it."
    if kind == "value_error":
        return f"{key}: {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
    expected = _EXPECTED.get(kind) or problem["msg"].removeprefix("Input should be ").replace("'", '"')
    if kind.startswith(("greater_", "less_")):
        expected = f"a number {expected}"
    hint = suggestion(str(given), expected.split('"')[1::2]) if kind == "literal_error" else ""
    return f"{key or 'the file'}: expected {expected}, got {'nothing' if given is None else quote(given)}.{hint}"


def _unknown_key(model: type[BaseModel], place: Place) -> str:
    *above, name = (part for part in place if isinstance(part, str))
    section = model
    for part in above:
        section = _keys(section).get(part) or section  # A part that is not a key is a name in a mapping.
    valid = list(_keys(section))
    elsewhere = [key for key in _dotted_keys(model) if name in (key, key.rpartition(".")[2])]
    if elsewhere:
        parent = elsewhere[0].rpartition(".")[0]
        hint = f" It belongs under {parent}." if parent else " It belongs at the top."
    else:
        hint = suggestion(name, valid) or f" The keys here are {listing(valid, most=30)}."
    return f"{quote('.'.join([*above, name]))} is not a key.{hint}"


def _keys(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """Map each key of a section to the section under it, or to None if it holds a plain value."""
    return {field.alias or name: _section_in(field.annotation) for name, field in model.model_fields.items()}


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _dotted_keys(model: type[BaseModel]) -> Iterator[str]:
    for name, section in _keys(model).items():
        yield name
        if section:
            yield from (f"{name}.{key}" for key in _dotted_keys(section))
