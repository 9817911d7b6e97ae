"""`run`, `predict` and `backtest`."""

import csv
import re
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Day, Json, Overrides, SpecPath, StoreOption, Version, open_pipeline, user_name
from nighttrain.errors import SpecError, counted, listing, quote, suggestion
from nighttrain.pipeline import STAGES
from nighttrain.spec import parse_overrides
from nighttrain.spec.dates import data_date


class Runtime(StrEnum):
    savedmodel = "savedmodel"
    tflite = "tflite"


def run(
    spec_path: SpecPath,
    day: Day = None,
    overrides: Overrides = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Turn differences from the baseline into warnings.")] = False,
    store_path: StoreOption = None,
    as_json: Json = False,
) -> int:
    """Run a pipeline once: ingest, validate, train, evaluate, export, push and report."""
    spec, store = open_pipeline(spec_path, store_path, overrides)
    if until and until not in STAGES:
        raise SpecError(f"--until expects one of {listing(STAGES)}, got {quote(until)}.{suggestion(until, STAGES)}")
    date = data_date(spec, day)

    from nighttrain.pipeline.preflight import check_files
    from nighttrain.pipeline.run import Run

    check_files(spec)
    forced_by, status = user_name() if force else None, 0
    started = Run.start(
        spec.name, store, date, overrides=parse_overrides(overrides or []), forced_by=forced_by, until=until
    )
    try:
        with console.progress_bar():
            started.execute_all(spec)
    except (Exception, KeyboardInterrupt) as error:
        status = console.exit_status(error)
    try:
        result = started.report()
    except OSError as error:
        console.err.print(f"The report could not be written: {error}")
        result, status = started.record.result(store), status or 1
    if as_json:
        console.print_json(result.model_dump(mode="json"))
    if status or not as_json:
        console.show_result(result, to_errors=as_json)
    return status


def predict(
    spec_path: SpecPath,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A table, an image, or a folder of either.")],
    output: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write one row for each row of the input.")],
    version: Version = None,
    runtime: Annotated[Runtime, typer.Option(help="Which of the release's files answers.")] = Runtime.savedmodel,
    store_path: StoreOption = None,
) -> None:
    """Write a release's predictions for raw rows or images."""
    from nighttrain.pipeline.predict import Predictor
    from nighttrain.releases.history import History

    spec, store = open_pipeline(spec_path, store_path)
    release = History.read(store).find(version)
    inputs = {path.resolve() for path in (source, spec_path, spec.resolve(spec.data.source))}
    if output.is_dir() or output.resolve() in inputs:
        raise SpecError(f"--output {output} is a folder, or a file that is read. Name a file of its own.")
    if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl"):
        raise SpecError(f"--output is written as CSV, so {output.name} would mislead. End its name in .csv.")
    if release.withdrawn:
        console.err.print(f"Release {release.version} was withdrawn by a rollback.")
    predictor = Predictor(spec, release, runtime.value, source)
    rows = errors = 0
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output.parent, prefix=".predicting-") as scratch, console.progress_bar():
        draft = Path(scratch) / output.name
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(map(_as_text, columns := predictor.columns))
            for row in predictor.rows():
                writer.writerow(_as_text(row.get(name)) for name in columns)
                rows, errors = rows + 1, errors + ("error" in row)
        draft.replace(output)
    unread = f" {counted(errors, 'row')} could not be read; the error column says why." if errors else ""
    console.out.print(f"Wrote {counted(rows, 'row')} to {output}, from release {release.version} ({runtime}).{unread}")


def backtest(
    spec_path: SpecPath,
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first night's data date.")],
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="No night is later.")],
    every: Annotated[
        int, typer.Option(min=1, max=3650, metavar="DAYS", help="The days from one night to the next.")
    ] = 1,
    output: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Default: NAME-backtest.html here.")] = None,
    overrides: Overrides = None,
    store_path: Annotated[str | None, typer.Option("--store", hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Replay a range of nights in a scratch store, and plot how each release did on the days that followed."""
    spec, _ = open_pipeline(spec_path, store_path, overrides)
    days = data_date(spec, first), data_date(spec, last)
    output = (output or Path(f"{spec.name}-backtest.html")).absolute()
    if output.is_dir() or not output.parent.is_dir():
        raise SpecError(f"--output expects a file in a folder that exists, got {output}.")

    from nighttrain.evaluation.gate import number
    from nighttrain.pipeline import backtest as replay
    from nighttrain.reports.pages import backtest_page

    with console.progress_bar():
        result = replay.backtest(spec, *days, every).model_copy(update={"report": str(output)})
    output.write_text(backtest_page(result), "utf-8")
    if as_json:
        console.print_json(result.model_dump(mode="json"))
        return
    rows = [
        (n.data_date, n.outcome, n.release, n.rows, number(n.score), number(n.first_release_score))
        for n in result.nights
    ]
    console.show_table(
        ["data date", "outcome", "release", "rows after", result.metric or "score", "first release"], rows
    )
    if means := result.means:
        console.out.print(
            f"Mean {result.metric}: {number(means['retrained'])} retrained, "
            f"{number(means['first_release'])} for the first release."
        )
    console.out.print(f"Report: {output}")


def _as_text(cell: object) -> object:
    """A spreadsheet would run `=1+1` as a formula. After an apostrophe it stays text."""
    formula = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-].*[^\d.]", cell, re.DOTALL)
    return f"'{cell}" if formula else cell
