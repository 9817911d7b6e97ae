"""The commands with their flags, and what they really print and write."""

import json
from enum import Enum
from pathlib import Path

from typer.main import get_command

from nighttrain.cli import app
from tests.project import Project, command, customers


def command_facts():
    root = get_command(app)
    yield from _parameter_facts("command nighttrain", root.params)
    for name, subcommand in root.commands.items():
        yield from _parameter_facts(f"command nighttrain {name}", subcommand.params)


def _parameter_facts(subject, parameters):
    arguments = [parameter for parameter in parameters if parameter.param_type_name == "argument"]
    options = [parameter for parameter in parameters if parameter.param_type_name == "option"]
    required = [f"{sum(argument.required for argument in arguments)} argument(s)"]
    required += sorted(option.opts[0] for option in options if option.required)
    yield f"{subject} requires {', '.join(required)}"
    for option in options:
        choices = type(option.default) if isinstance(option.default, Enum) else ()
        for flag in option.opts:
            yield f"{subject} {flag} {'is a switch' if option.is_flag else 'takes a value'}"
            if option.multiple:
                yield f"{subject} {flag} can be repeated"
            if not (option.required or option.is_flag):
                yield f"{subject} {flag} has the default {json.dumps(option.default, default=str)}"
            for choice in choices:
                yield f"{subject} {flag} accepts {choice.value}"


def output_facts(folder):
    """The JSON keys and the files that come of a small table's nights."""
    project = Project(folder)
    for day in (1, 2):
        project.write(f"days/2024-03-0{day}.csv", customers(500, seed=day))
    project.write_spec(
        {"source": "days/{date}.csv"},
        model={"hidden": [8], "quantiles": 0},
        train={"epochs": 2, "learning_rate": 0.05},
    )
    result = project.run("--date", "2024-03-01")
    assert result["outcome"] == "pushed", result["reasons"]
    release = Path(result["release"]["path"])
    one_night = ("--from", "2024-03-01", "--to", "2024-03-01", "--output", folder / "backtest.html")
    documents = {
        "run": result,
        "run with a baseline": project.run("--date", "2024-03-02", "--until", "ingest"),
        "an error": command("releases", folder / "absent.yaml", "--json").json,
        "releases": project("releases", "--json").json,
        "preview": command("preview", project.spec_path, "--json").json,
        "inspect": command("inspect", release / "model.tflite", "--json").json,
        "backtest": project("backtest", *one_night, "--json").json,
    }
    documents["inspect"]["ops"] = {}  # Its keys are the ops of this one model.
    for name, document in documents.items():
        for key in _keys(document):
            yield f"json of {name} has {key}"
    for path in release.rglob("*"):
        if path.is_file():
            yield f"release has the file {path.relative_to(release)}"
    for key in json.loads((release / "manifest.json").read_text()):
        yield f"release manifest.json has {key}"
    for column in project.predict("days/2024-03-02.csv", "--runtime", "tflite")[0]:
        yield f"predictions have the column {column}"


def _keys(value, path=""):
    if isinstance(value, dict):
        for key, child in value.items():
            child_path = f"{path}.{key}".lstrip(".")
            yield child_path
            yield from _keys(child, child_path)
    elif isinstance(value, list):
        for child in value:
            yield from _keys(child, f"{path}[]")
