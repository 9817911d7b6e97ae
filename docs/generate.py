"""Generate the reference of spec keys, commands and operators from the code. `make docs` runs this.

A description may end in "Default: ..." for a default that is only decided at run time. A missing description is an
error.
"""

import ast
import inspect
import json
import os
import posixpath
import re
import sys
from collections.abc import Iterator
from enum import Enum
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel
from typer.main import get_command

from nighttrain.cli import app
from nighttrain.spec import Spec
from nighttrain.spec.load import _section_in

NOTICE = "<!-- Written by `make docs` from the code. Edit the docstrings and help texts, or docs/generate.py. -->"

# The page that says more about a key, a command or an operator.
KEY_PAGES = {
    "data": "data.md",
    "data.prepare": "guides/own-code.md#preparing-rows",
    "data.ready_file": "airflow.md#late-data",
    "data.wait_hours": "airflow.md#late-data",
    "data.annotations": "detection.md#data",
    "data.boxes_drawn_on": "detection.md#boxes",
    "data.split": "data.md#dates-and-splits",
    "data.add": "contract.md#beginning-a-new-contract",
    "forecast": "forecasting.md",
    "prune": "releases.md#prune",
    "validate": "data.md#validation",
    "model": "training.md#the-default-models",
    "model.function": "guides/own-model.md",
    "train": "training.md",
    "train.callbacks": "guides/own-model.md",
    "train.dataset": "guides/own-model.md",
    "train.vertex": "guides/vertex-ai.md",
    "train.tune": "training.md#tuning",
    "evaluate": "releases.md#the-gate",
    "evaluate.metric": "releases.md#metrics-and-thresholds",
    "export": "tflite.md",
    "export.platforms": "contract.md#ios-and-the-web",
    "push": "releases.md#releases",
    "push.approval": "releases.md#approval",
    "push.vertex_registry": "guides/vertex-ai.md#model-registry",
    "push.checks": "guides/own-code.md#steps",
    "push.publish": "publishing.md",
    "monitor": "monitoring.md#drops",
    "score": "predictions.md#each-nights-predictions",
    "report": "airflow.md#the-morning-message",
    "airflow": "airflow.md",
    "airflow.tensorflow": "scaling.md#several-workers",
    "cloud": "guides/vertex-ai.md#setting-up",
}
COMMAND_PAGES = {
    "run": "reference/results.md",
    "predict": "reference/results.md#predictions",
    "backtest": "guides/backfills.md#backtest",
    "up": "airflow.md#the-embedded-airflow",
    "tensorboard": "training.md#tensorboard",
    "kubeflow": "guides/kubeflow.md",
    "rollback": "releases.md#rollback",
    "rollout": "publishing.md#rollouts",
    "status": "airflow.md#the-overview",
    "prune": "releases.md#prune",
    "doctor": "guides/installing.md#checking-an-installation",
    "adopt": "guides/from-tfx.md#adopt",
    "inspect": "tflite.md#inspect",
}

SPEC_START = """# The spec

One YAML file describes one pipeline. An unknown key is refused with the nearest valid one. Relative paths start at the
spec's folder. Where a key takes a list, you may give a single value. A required key of a section is required only if
the section is there.

```yaml
name: bike_demand
task: regression
timezone: America/New_York
data:
  source: rides/{date}/*.csv
  label: cnt
  drop: [casual, registered]
  window_days: 90
  split: {by: time, test_days: 7}
evaluate:
  slices: [season, {column: temp, edges: [0.3, 0.6]}]
  limits: {rmse: {max: 80}}
export: {quantization: [float16, int8]}
```"""
COMMANDS_START = """# Commands

`nighttrain COMMAND --help` shows the same text, and `nighttrain --version` prints the version. "Yesterday" is in the
spec's time zone. [Results](results.md) has the exit statuses and the JSON."""
OPERATORS_START = """# Operators

All names are imported from `nighttrain_airflow`. [Your own Airflow](../airflow.md#your-own-airflow) says how to wire
the operators by hand."""


def spec_page() -> Iterator[str]:
    header, sections = ("key", "takes", "default", "meaning"), {}
    for key, *cells in _keys(Spec, ""):
        top = key.partition(".")[0]
        sections.setdefault(top, []).append((key, *cells))
    yield SPEC_START
    yield _table(header, [_key_row(*rows[0]) for rows in sections.values() if len(rows) == 1])
    for name, (first, *rows) in sections.items():
        if rows:
            yield f"## {name}\n\n{first[-1]}{_link_to_page(KEY_PAGES[name])}"
            yield _table(header, [_key_row(*row) for row in rows])


def _keys(section: type[BaseModel], prefix: str) -> Iterator[tuple[str, str, str, str]]:
    schemas, described = section.model_json_schema(), _attribute_docstrings(section)
    own = [name for name in inspect.get_annotations(section) if name in section.model_fields]
    for name in dict.fromkeys([*own, *section.model_fields]):
        field = section.model_fields[name]
        key, schema = prefix + (field.alias or name), schemas["properties"][field.alias or name]
        inner = _section_in(field.annotation)
        meaning, default = _split_description(key, described.get(name))
        if not default and field.is_required():
            default = "required"
        elif not default and not inner:
            default = _value(schema.get("default"))
        yield key, _accepted_values(schema), default, meaning
        if inner:
            yield from _keys(inner, f"{key}.METRIC." if "additionalProperties" in schema else f"{key}.")


def _key_row(key: str, *cells: str) -> tuple[str, ...]:
    return f"[`{key}`](../{KEY_PAGES[key]})" if key in KEY_PAGES else f"`{key}`", *cells


def _attribute_docstrings(section: type[BaseModel]) -> dict[str, str]:
    """Read the fields' docstrings from the source. Pydantic could do this, but it would slow down every import."""
    found = {}
    for owner in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        for above, below in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[above.target.id] = below.value.value
    return found


def _accepted_values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return _accepted_values(schema["anyOf"][0])
    if "enum" in schema:
        return " or ".join(", ".join(map(_value, schema["enum"])).rsplit(", ", 1))
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} of: {_accepted_values(schema['prefixItems'][0])}"
    if "items" in schema:
        return f"list: {_accepted_values(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict) and "enum" in values:
        return f"mapping to {_accepted_values(values)}"
    kinds = {"integer": "whole number", "boolean": "true or false", "string": "text", "object": "mapping"}
    bounds = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    json_type = schema.get("type", "keys")
    kind = schema.get("format") or kinds.get(json_type, json_type)
    limits = ", ".join(f"{sign} {schema[bound]:,}" for bound, sign in bounds.items() if bound in schema)
    return f"{kind} {limits}".strip()


def commands_page() -> Iterator[str]:
    yield COMMANDS_START
    for name, command in get_command(app).commands.items():
        rows, usage = [], [f"nighttrain {name}"]
        for parameter in (parameter for parameter in command.params if not parameter.hidden):
            choices = "|".join(type(parameter.default)) if isinstance(parameter.default, Enum) else ""
            spelling = parameter.metavar or choices or parameter.name.upper()
            if parameter.param_type_name == "option":
                spelling = parameter.opts[0] if parameter.is_flag else f"{parameter.opts[0]} {spelling}"
            meaning, default = _split_description(f"{name} {spelling}", parameter.help)
            usage += [spelling] if parameter.required else []
            default = "required" if parameter.required else default or _value(parameter.default or None)
            rows.append((f"`{spelling}`", default, meaning))
        description = _split_description(name, command.help)[0]
        yield f"## {name}\n\n`{' '.join(usage)}`\n\n{description}{_link_to_page(COMMAND_PAGES.get(name))}"
        yield _table(("argument", "default", "meaning"), rows)


def operators_page() -> Iterator[str]:
    import nighttrain_airflow
    from nighttrain_airflow.operators.base import PipelineOperator

    public = {name: getattr(nighttrain_airflow, name) for name in nighttrain_airflow.__all__}
    functions = [
        (f"`{name}({', '.join(inspect.signature(function).parameters)})`", _summary(function))
        for name, function in public.items()
        if inspect.isfunction(function)
    ]
    header = ("argument", "default", "meaning")
    yield OPERATORS_START
    yield _table(("function", "what it does"), functions)
    yield "## Every operator\n\nEach takes these keywords, and those of any Airflow operator."
    yield _table(header, list(_arguments(PipelineOperator)))
    yield f"Templates are filled in {_templated(PipelineOperator)}."
    for name, operator in public.items():
        if inspect.isclass(operator):
            task = "" if operator.stage == "step" else f" Its task's id is `{operator.stage}`."
            yield f"## {name}\n\n{_summary(operator)}{task}"
            owners = operator.__mro__[: operator.__mro__.index(PipelineOperator)]
            if rows := [row for owner in owners for row in _arguments(owner)]:
                yield _table(header, rows)
            if more := _templated(operator):
                yield f"Templates are also filled in {more}."


def _templated(operator: type) -> str:
    """List the arguments of the operator's own constructor that may be templates."""
    names = inspect.signature(operator.__init__).parameters if "__init__" in vars(operator) else ()
    return ", ".join(f"`{name}`" for name in names if name in operator.template_fields)


def _arguments(owner: type) -> Iterator[tuple[str, str, str]]:
    if "__init__" not in vars(owner):
        return
    described = dict(re.findall(r":param (\w+): (.*?)(?=:param|\Z)", owner.__doc__ or "", re.DOTALL))
    for name, parameter in inspect.signature(owner.__init__).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            meaning, default = _split_description(f"{name} of {owner.__name__}", described.get(name))
            required = parameter.default is parameter.empty
            yield f"`{name}`", "required" if required else default or _value(parameter.default, repr), meaning


def _summary(item: Any) -> str:
    """Return the item's docstring, without the example and the arguments."""
    return _split_description(item.__name__, re.split(r":param|Example::", item.__doc__ or "")[0])[0]


def _split_description(what: str, text: str | None) -> tuple[str, str]:
    """Split a description into the meaning and the default, which is empty if the text gives none."""
    meaning, _, default = " ".join((text or "").split()).partition("Default: ")
    if not meaning:
        sys.exit(f"{what} has no description. Give it a docstring or a help text.")
    return meaning.strip(), default.removesuffix(".")


def _value(value: object, spell: Any = json.dumps) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value, value))
    return "" if value is None else f"`{value if isinstance(value, str) else spell(value)}`"


def _link_to_page(page: str | None) -> str:
    return f" [More]({posixpath.relpath(page, 'reference')})." if page else ""


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    first, *others = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows])
    return "\n".join([first, "|---" * len(header) + "|", *others])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("reference")
    with TemporaryDirectory() as os.environ["AIRFLOW_HOME"]:  # Importing Airflow writes there.
        for page, parts in {"spec": spec_page, "commands": commands_page, "operators": operators_page}.items():
            (folder / f"{page}.md").write_text("\n\n".join([NOTICE, *parts()]) + "\n", "utf-8")
