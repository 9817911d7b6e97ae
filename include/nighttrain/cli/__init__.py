"""The `nighttrain` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys
from typing import Annotated

import typer

from nighttrain.cli import console, data, doctor, experiments, kubeflow, predict, releases, running, servers
from nighttrain.cli.releases import inspect, status
from nighttrain.version import __version__
from nighttrain.worker import stop_workers

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)

for panel, commands in {
    "Getting started": [data.init, data.example, data.check, data.preview, doctor.doctor],
    "Running": [running.run, predict.predict, running.backtest, servers.up, servers.tensorboard, kubeflow.kubeflow],
    "Experiments": [experiments.try_, experiments.compare],
    "Releases": [
        status.status,
        releases.releases,
        releases.fetch,
        releases.rollback,
        releases.rollout,
        releases.lineage,
        releases.prune,
        releases.adopt,
        inspect.inspect,
    ],
}.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)  # type: ignore[type-var]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nighttrain {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Retrain a TensorFlow model every night, and ship it only when it has been shown to be as good as the last."""


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    with console.logging_to_terminal():
        try:
            return app(arguments, prog_name="nighttrain", standalone_mode=False) or 0
        except (Exception, KeyboardInterrupt) as error:
            return console.fail(error, as_json="--json" in arguments)


def main() -> None:
    console.end_on_sigterm()
    gc.set_threshold(50_000)  # At the default of 700, the collector rescans the imported modules too often.
    try:
        status = invoke(sys.argv[1:])
    finally:
        stop_workers()
    sys.exit(status)
