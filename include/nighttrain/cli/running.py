"""The commands that run a pipeline: `run` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Day, Json, Overrides, SpecPath, StoreOption, open_pipeline
from nighttrain.errors import NighttrainError, SpecError
from nighttrain.pipeline import user_name
from nighttrain.spec import Spec, parse_overrides
from nighttrain.spec.dates import data_date

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run


def run(
    spec_path: SpecPath,
    day: Day = None,
    overrides: Overrides = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Turn differences from the baseline into warnings.")] = False,
    approve: Annotated[bool, typer.Option("--approve", help="Give the approval that push.approval asks for.")] = False,
    store_path: StoreOption = None,
    as_json: Json = False,
) -> int:
    """Run a pipeline once: ingest, validate, train, evaluate, export, push and report."""
    spec, store = open_pipeline(spec_path, store_path, overrides)
    date = data_date(spec, day)

    from nighttrain.pipeline.preflight import check_setup, check_stage
    from nighttrain.pipeline.run import Run

    check_stage(spec, until)
    check_setup(spec, store)
    forced_by = user_name() if force else None
    started = Run.start(
        spec.name, store, date, overrides=parse_overrides(overrides or []), forced_by=forced_by, until=until
    )
    return finish_run(started, spec, as_json, approve)


def finish_run(started: "Run", spec: Spec, as_json: bool, approve: bool = False) -> int:
    """Run the stages and the report, show the result, and return the exit status."""
    from nighttrain.pipeline.approval import approve_run

    status = 0
    try:
        with console.progress_bar():
            started.execute_all(spec)
            if approve:
                approve_run(started, spec, user_name())
    except (Exception, KeyboardInterrupt) as error:
        status = console.exit_status(error)
    try:
        started.cancel_jobs()
        result = started.report()
        started.prune(spec)
    except (OSError, NighttrainError) as error:
        console.err.print(f"Could not finish the run's cleanup and report: {error}")
        result, status = started.result(), status or 1
    if as_json:
        console.print_json(result.model_dump(mode="json"))
    if status or not as_json:
        console.show_result(result, to_errors=as_json)
    if result.outcome == "pending" and not as_json:
        console.out.print(f"To release it, run the same command with --date {result.data_date} --approve.")
    return status


def backtest(
    spec_path: SpecPath,
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first night's data date.")],
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="The latest data date to replay.")],
    every: Annotated[
        int, typer.Option(min=1, max=3650, metavar="DAYS", help="The number of days between replayed nights.")
    ] = 1,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="The report to write. Default: NAME-backtest.html in the working folder."
        ),
    ] = None,
    overrides: Overrides = None,
    store_path: Annotated[str | None, typer.Option("--store", hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Replay a range of nights in a scratch store, and plot how each release did on the days that followed."""
    spec, store = open_pipeline(spec_path, store_path, overrides)
    days = data_date(spec, first), data_date(spec, last)
    output = (output or Path(f"{spec.name}-backtest.html")).absolute()
    if output.is_dir() or not output.parent.is_dir():
        raise SpecError(f"--output expects a file in a folder that exists, got {output}.")

    from nighttrain.commands import backtest as replay
    from nighttrain.evaluation.sentences import number
    from nighttrain.reports.pages import backtest_page

    with console.progress_bar():
        result = replay.backtest(spec, *days, every, store.access).model_copy(update={"report": str(output)})
    output.write_text(backtest_page(result), "utf-8")
    if as_json:
        console.print_json(result.model_dump(mode="json"))
        return
    rows = [
        (
            night.data_date,
            night.outcome,
            night.release,
            night.rows,
            number(night.score),
            number(night.first_release_score),
        )
        for night in result.nights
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
