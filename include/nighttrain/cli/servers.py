"""The commands that start a server on loopback: `up` and `tensorboard`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.data import examples_folder
from nighttrain.cli.options import SpecPath, StoreOption, open_pipeline
from nighttrain.errors import SpecError
from nighttrain.store import store_location

Port = Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port to listen on, at 127.0.0.1.")]


def up(
    port: Port = 8080,
    pipelines: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The folder of specs. Default: the examples.")
    ] = None,
    store_path: StoreOption = None,
) -> None:
    """Start an embedded Airflow with one DAG for each spec, on loopback only. Ctrl-C stops it."""
    from nighttrain.cli.embedded import EmbeddedAirflow

    if pipelines and not pipelines.is_dir():
        raise SpecError(f"--pipelines expects a folder of specs, and {pipelines} is not a folder.")
    folder, store = (pipelines or examples_folder()).absolute(), store_location(store_path)
    airflow = EmbeddedAirflow(store, folder, port, tensorboard=True)
    console.err.print("Starting Airflow. This takes about half a minute.")
    with suppress(KeyboardInterrupt), airflow:
        password = "as in NIGHTTRAIN_PASSWORD" if airflow.password_is_given else airflow.password
        console.out.print(
            f"Airflow is at {airflow.url}\n"
            f"  user       admin\n"
            f"  password   {password}\n"
            f"  pipelines  {folder}\n"
            f"  store      {store}\n"
            f"  logs       {airflow.home / 'logs'}\n"
            + (f"TensorBoard is at {airflow.tensorboard_url}\n" if airflow.tensorboard_url else "")
            + "Each pipeline starts paused: switch it on in the web UI. Ctrl-C stops Airflow."
        )
        airflow.wait()
    console.err.print("Airflow has stopped.")


def tensorboard(spec_path: SpecPath, port: Port = 6006, store_path: StoreOption = None) -> None:
    """Open TensorBoard on a pipeline's training runs, on loopback only."""
    from nighttrain.cli.embedded import tensorboard_command
    from nighttrain.store.folders import TENSORBOARD

    _, store = open_pipeline(spec_path, store_path)
    if not store.children(TENSORBOARD):
        raise SpecError(f"There are no training logs in {store.uri()}. Run the pipeline first, or check --store.")
    command = tensorboard_command(str(store.fetch(TENSORBOARD)), port)
    os.execve(sys.executable, command, os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"})
