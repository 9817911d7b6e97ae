"""The `status` command, which says how each pipeline is doing."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Json, StoreOption
from nighttrain.errors import SpecError, counted
from nighttrain.pipeline import store_of
from nighttrain.pipeline.spec_folder import load_specs
from nighttrain.spec import load_spec
from nighttrain.store import store_location

if TYPE_CHECKING:
    from nighttrain.reports.status import PipelineStatus


def status(
    path: Annotated[Path, typer.Argument(metavar="SPEC|FOLDER", help="A pipeline's YAML file, or a folder of them.")],
    store_path: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Show each pipeline's last outcome, release, data age and live score. Those that need attention come first."""
    from nighttrain.pipeline.status import read_statuses
    from nighttrain.reports.status import most_urgent_first

    specs, errors = load_specs(path) if path.is_dir() else ([load_spec(path)], [])
    if not specs:
        raise SpecError("\n".join(errors) or f"{path} has no spec. Give a spec, or a folder of them.")
    location = store_location(store_path)
    statuses = most_urgent_first(read_statuses([(spec.name, partial(store_of, spec, location)) for spec in specs]))
    for error in errors:
        console.err.print(f"Left out: {error}")
    if as_json:
        console.print_json({"pipelines": [each.to_json() for each in statuses], "broken_specs": errors})
        return
    header = ["pipeline", "last run", "release", "data age", "live score", "rollout", "needs attention"]
    console.show_table(header, map(_row, statuses))
    for each in statuses:
        why = each.error or (each.last_run and each.last_run.outcome != "pushed" and each.last_run.reason)
        if why and each.attention:
            console.out.print(f"\n{each.pipeline}: {why}")


def _row(status: "PipelineStatus") -> list[object]:
    night, release, live = status.last_run, status.release, status.live
    return [
        status.pipeline,
        f"{night.outcome}, {night.data_date or 'no date'}" if night else "none",
        release.version if release else "none",
        release and counted(status.data_age_days or 0, "day"),
        live and f"{live.trend} {live.metric} {live.newest:.4g}",
        ", ".join(rollout.described for rollout in status.rollouts),
        "; ".join(status.attention),
    ]
