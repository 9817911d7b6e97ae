"""The commands about releases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Json, SpecPath, StoreOption, Version, open_pipeline
from nighttrain.pipeline import user_name
from nighttrain.spec.dates import data_date
from nighttrain.spec.sections.operations import KEPT_RELEASES

if TYPE_CHECKING:
    from nighttrain.releases.history import History
    from nighttrain.releases.release import Release

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why you do this. It is recorded with your name.")]


def releases(spec_path: SpecPath, store_path: StoreOption = None, as_json: Json = False) -> None:
    """List a pipeline's releases."""
    from nighttrain.releases.history import History
    from nighttrain.releases.publishing.rollout import rollout_status

    _, store = open_pipeline(spec_path, store_path)
    history = History.read(store)
    stored = [release for release in history.releases if not release.pruned]
    if as_json:
        console.print_json(history.listing())
    elif stored:
        published = rollout_status(history)
        rows = [_release_row(history, release, published.get(release.version)) for release in stored]
        console.show_table(["release", "contract", "data date", "newest row", "", "score", "folder"], rows)
        for changes in history.contract_changes().values():
            console.out.print(" ".join(changes))
        for release in stored:
            if release.withdrawn:
                console.out.print(history.withdrawals[release.version])
    else:
        console.out.print(f"There is no release in {store.uri()}.")


def _release_row(history: "History", release: "Release", published: str | None) -> tuple[object, ...]:
    status = ", ".join(filter(None, ["current" if release == history.current else "", published]))
    if release.withdrawn:
        status = "withdrawn"
    newest_row, score = None, "damaged"
    if release.has_intact_manifest:
        newest_row, score = release.manifest.newest_row, release.manifest.score
    return (
        release.version,
        history.contract_of(release),
        release.entry.data_date,
        newest_row,
        status,
        score,
        release.uri(),
    )


def fetch(
    spec_path: SpecPath,
    output: Annotated[
        Path,
        typer.Option(metavar="FOLDER", help="The folder to copy to. It must be new, empty or from an earlier fetch."),
    ],
    version: Version = None,
    store_path: StoreOption = None,
) -> None:
    """Copy a release into a folder, verifying every file's checksum."""
    from nighttrain.releases.history import History

    release = History.read(open_pipeline(spec_path, store_path)[1]).find(version)
    release.copy_to(output.absolute())
    withdrawn = " It was withdrawn by a rollback." if release.withdrawn else ""
    console.out.print(f"Fetched release {release.version} into {output}; all checksums match.{withdrawn}")


def rollback(
    spec_path: SpecPath,
    to: Annotated[
        int | None, typer.Option(metavar="N", help="The release to go back to. Default: the one before.")
    ] = None,
    reason: Reason = "",
    store_path: StoreOption = None,
) -> None:
    """Make an earlier release current, and withdraw those after it."""
    from nighttrain.commands import rollback as rolling_back

    spec, store = open_pipeline(spec_path, store_path)
    console.out.print(rolling_back.rollback(spec, store, to, user_name(), reason))


def rollout(
    spec_path: SpecPath,
    percent: Annotated[
        int,
        typer.Option(min=0, max=100, metavar="N", help="The share of devices. 0 halts the rollout, and 100 ends it."),
    ],
    version: Annotated[
        int | None,
        typer.Option(metavar="N", help="The release. Default: the one that is being rolled out, or was halted."),
    ] = None,
    reason: Reason = "",
    store_path: StoreOption = None,
) -> None:
    """Give a published release to more or fewer devices."""
    from nighttrain.releases.publishing import roll_out

    spec, store = open_pipeline(spec_path, store_path)
    console.out.print(roll_out(spec, store, percent, version, user_name(), reason))


def lineage(spec_path: SpecPath, version: Version = None, store_path: StoreOption = None) -> None:
    """Show what a release was made from: source files, settings, code and library versions."""
    import yaml

    from nighttrain.releases.history import History

    manifest = History.read(open_pipeline(spec_path, store_path)[1]).find(version).manifest
    about = manifest.model_dump(
        mode="json", include={"pipeline", "version", "data_date", "run_id", "created", "forced_by"}
    )
    about["newest_row"] = manifest.newest_row and str(manifest.newest_row)
    code: dict[str, str] = {}
    for name, checksum in manifest.lineage.code:
        code[name] = f"{code[name]}, then {checksum}" if name in code else checksum
    origin = manifest.lineage.model_dump(mode="json", exclude_none=True) | {"code": code}
    console.out.print(
        yaml.safe_dump(about | {"training": manifest.model.settings} | origin, sort_keys=False, allow_unicode=True),
        end="",
    )


def prune(
    spec_path: SpecPath,
    keep: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="How many releases to keep. Default: prune.keep, or 10.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    store_path: StoreOption = None,
) -> None:
    """Remove old releases and artifacts. The current release, its anchor, the one before it and published ones stay."""
    from nighttrain.pipeline.prune import prune_pipeline

    spec, store = open_pipeline(spec_path, store_path)
    if keep is None:
        keep = spec.prune.keep if spec.prune else KEPT_RELEASES
    console.out.print(str(prune_pipeline(spec, store, keep, dry_run, user_name())))


def adopt(
    spec_path: SpecPath,
    model: Annotated[Path, typer.Argument(help="A SavedModel folder, or a .tflite, .keras or .h5 file.")],
    day: Annotated[
        str, typer.Option("--date", metavar="DAY", help="The last day of data that the model was trained on.")
    ],
    classes: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The model's classes, in the order of its outputs. Default: its labels.txt, or else sorted by name.",
        ),
    ] = "",
    store_path: StoreOption = None,
) -> None:
    """Make a model that is already in production the first release, so that the first night has to match it."""
    from nighttrain.commands import adopt as adoption

    spec, store = open_pipeline(spec_path, store_path)
    names = [name.strip() for name in classes.split(",") if name.strip()]
    with console.progress_bar():
        release = adoption.adopt(spec, store, model.absolute(), data_date(spec, day), names, user_name())
    console.out.print(f"Adopted {model} as release {release.version}. {' '.join(release.manifest.reasons)}")
