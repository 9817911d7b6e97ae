"""The commands for experiments: `try` and `compare`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Day, Json, Overrides, SpecPath, StoreOption, open_pipeline
from nighttrain.cli.running import finish_run
from nighttrain.errors import counted
from nighttrain.pipeline import user_name
from nighttrain.spec import parse_overrides
from nighttrain.spec.dates import data_date

if TYPE_CHECKING:
    from nighttrain.commands.experiments.compare import SideBySide


def try_(
    spec_path: SpecPath,
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="The experiment's name. It replaces an earlier one of that name."),
    ],
    day: Day = None,
    overrides: Overrides = None,
    force: Annotated[bool, typer.Option("--force", help="Turn differences from the baseline into warnings.")] = False,
    store_path: StoreOption = None,
    as_json: Json = False,
) -> int:
    """Run an experiment. It gets the whole verdict, releases nothing, and stays out of the history."""
    spec, store = open_pipeline(spec_path, store_path, overrides)
    date = data_date(spec, day)

    from nighttrain.pipeline.preflight import check_setup
    from nighttrain.pipeline.run import Run

    check_setup(spec, store)
    forced_by = user_name() if force else None
    started = Run.start(
        spec.name, store, date, overrides=parse_overrides(overrides or []), forced_by=forced_by, experiment=name
    )
    return finish_run(started, spec, as_json)


def compare(
    spec_path: SpecPath,
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME|VERSION...",
            help="The names of experiments and the numbers of releases. The others are measured against the first.",
        ),
    ],
    store_path: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Score experiments and releases on the same rows, and show the settings in which they differ."""
    from nighttrain.commands.experiments.compare import compare as side_by_side

    spec, store = open_pipeline(spec_path, store_path)
    with console.progress_bar():
        result = side_by_side(spec, store, names)
    if as_json:
        console.print_json(result.model_dump(mode="json"))
    else:
        _show(result)


def _show(result: "SideBySide") -> None:
    from nighttrain.evaluation.sentences import number

    def span(interval: tuple[float, float] | None, digits: int) -> str:
        return " to ".join(number(end, digits) for end in interval or ())

    models, metric = result.models, result.metric
    titles = [f"release {model.version}" if model.version else model.name for model in models]
    rows: list[list[object]] = [
        ["outcome", *(model.outcome for model in models)],
        ["data date", *(model.data_date for model in models)],
        [metric, *(number(model.metrics[metric]) for model in models)],
        ["  95% interval", *(span(model.interval, 4) for model in models)],
    ]
    if len(models) > 1:
        rows.append([f"gain over {titles[0]}", *(None if m.gain is None else number(m.gain, 2) for m in models)])
        rows.append(["  95% interval", *(span(model.gain_interval, 2) for model in models)])
    rows += [[name, *(number(m.metrics[name]) for m in models)] for name in models[0].metrics if name != metric]
    rows += [[key, *(_setting(model.settings[key]) for model in models)] for key in models[0].settings]
    console.show_table(["", *titles], rows)

    files = "TFLite files" if result.runtime == "tflite" else "SavedModels"
    left_out = f" That leaves out {counted(result.rows_left_out, 'test row')}." if result.rows_left_out else ""
    console.out.print(
        f"\nThe {files} were scored on the same {counted(result.rows, 'test row')} of the data date "
        f"{result.data_date}.{left_out}"
    )
    for title, model in zip(titles, models, strict=True):
        if model.gain_interval:
            low, high = model.gain_interval
            finding = "is better than" if low > 0 else "is worse than" if high < 0 else "cannot be told apart from"
            console.out.print(f"On these rows, {title} {finding} {titles[0]}.")
    for warning in result.warnings:
        console.err.print(f"Warning: {warning}")


def _setting(value: object) -> str:
    """Write a value as `--set` takes it."""
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value)
