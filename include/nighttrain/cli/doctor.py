"""The `doctor` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Json, StoreOption
from nighttrain.errors import SpecError
from nighttrain.spec import load_spec


def doctor(
    path: Annotated[
        Path | None, typer.Argument(metavar="[SPEC|FOLDER]", help="The pipelines whose needs are checked too.")
    ] = None,
    cloud: Annotated[
        bool, typer.Option("--cloud", help="Also check the credentials, and access to the buckets and Vertex AI.")
    ] = False,
    store_path: StoreOption = None,
    as_json: Json = False,
) -> int:
    """Check this installation: its versions, the store, Airflow's plugin and triggerer, and the backbone's download."""
    from nighttrain.commands.doctor import Diagnosis, diagnose
    from nighttrain.pipeline.spec_folder import load_specs

    specs, errors = load_specs(path) if path and path.is_dir() else ([load_spec(path)] if path else [], [])
    if path and not (specs or errors):
        raise SpecError(f"There is no spec in {path}.")
    found = [*diagnose(specs, store_path, cloud), *(Diagnosis("spec", "problem", e) for e in errors)]
    is_healthy = all(each.status != "problem" for each in found)
    if as_json:
        console.print_json({"ok": is_healthy, "checks": [asdict(each) for each in found]})
    else:
        console.out.print("\n".join(f"{each.status:8} {each.check}: {each.message}" for each in found))
    return 0 if is_healthy else 3
