"""The commands for getting to a first spec: `init`, `example`, `check` and `preview`."""

from pathlib import Path
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Day, Json, Overrides, SpecPath, StoreOption, open_pipeline
from nighttrain.errors import SpecError, counted, quote
from nighttrain.spec.dates import data_date


def examples_folder() -> Path:
    """Find the example specs, which are inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "pipelines" if (package / "pipelines").is_dir() else package.parent / "pipelines"


def _example_names() -> list[str]:
    return sorted(path.stem for path in examples_folder().glob("*.yaml"))


def init(
    data: Annotated[Path, typer.Argument(help="A table, or a folder of tables, images or sounds.")],
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column to predict. Default: guessed from the data.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="SPEC", help="The spec file to write. Default: the data's name with .yaml.")
    ] = None,
) -> None:
    """Inspect the data and write a commented spec for it."""
    from nighttrain.commands.init import pipeline_name, propose_spec

    output = output or Path(f"{pipeline_name(data)}.yaml")
    _refuse_to_overwrite(output)
    with console.progress_bar():
        text = propose_spec(data, label, output)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, "utf-8")
    console.out.print(f"{text}\nWrote {output}. Read it through, then: nighttrain run {output}")


def example(
    name: Annotated[str, typer.Argument(help=f"The example's name: {', '.join(_example_names())}.")],
    folder: Annotated[Path, typer.Argument(help="The folder to write the spec and its data to.")],
) -> None:
    """Write out an example spec with its data."""
    from nighttrain.ingest.sources.samples import find_sample

    sample = find_sample(name)
    spec_path, data_path = folder / f"{name}.yaml", folder / sample.file_name
    _refuse_to_overwrite(spec_path, data_path)
    folder.mkdir(parents=True, exist_ok=True)
    sample.write(data_path)
    spec_path.write_text((examples_folder() / spec_path.name).read_text().replace(f"example:{name}", sample.file_name))
    console.out.print(f"Wrote {spec_path} and {data_path}. Next: nighttrain run {spec_path}")


def check(
    spec_path: SpecPath,
    day: Day = None,
    overrides: Overrides = None,
    cloud: Annotated[
        bool, typer.Option("--cloud", help="Also check the credentials, and access to the buckets and Vertex AI.")
    ] = False,
    store_path: StoreOption = None,
) -> None:
    """Check a spec, and that its data has the columns that it names, without running or storing anything."""
    spec, store = open_pipeline(spec_path, store_path, overrides)

    from nighttrain.features.registry import MEDIA_TYPES
    from nighttrain.pipeline.preflight import check_cloud, check_data, check_model, check_setup

    check_setup(spec, store)
    if cloud:
        lines = list(check_cloud(spec, store)) or ["The store is a folder, and the spec does not use Vertex AI."]
        console.out.print("\n".join(lines))
    date = data_date(spec, day)
    with console.progress_bar():
        plan = check_data(spec, store, date)
    check_model(spec, store, date, plan)
    schema, rows = plan.schema, sum(survey.rows for _, survey in plan.profiled)
    if files := next((MEDIA_TYPES[column.type] for column in schema.features if column.type in MEDIA_TYPES), None):
        what = f"with {counted(rows, files.noun)}"
    else:
        what = f"of {quote(schema.label.name)} from {counted(len(schema.features), 'feature')}, "
        what += f"with {counted(rows, 'row')}"
    console.out.print(f"{spec_path} is valid: {spec.task} {what} in {counted(len(plan.profiled), 'source')}.")


def preview(
    path: Annotated[Path, typer.Argument(metavar="FILE|SPEC", help="A data file or folder, or a spec.")],
    rows: Annotated[int, typer.Option(min=0, metavar="N", help="How many rows to show.")] = 10,
    day: Day = None,
    as_json: Json = False,
) -> None:
    """Show how the data is read: its columns, their types and its first rows."""
    from nighttrain.commands.preview import preview_file, preview_spec

    with console.progress_bar():
        if path.suffix.lower() in (".yaml", ".yml"):
            spec, store = open_pipeline(path, None)
            shown = preview_spec(spec, data_date(spec, day), rows, store.access)
        else:
            shown = preview_file(path, rows)
    if as_json:
        columns = [{"name": column.name, "type": column.type} for column in shown.columns]
        console.print_json(
            {"columns": columns, "row_count": shown.row_count, "skipped": shown.skipped, "rows": shown.rows}
        )
        return
    cells = ([None if cell is None else quote(cell, 40)[1:-1] for cell in row.values()] for row in shown.rows)
    console.show_table([f"{quote(column.name)[1:-1]}\n{column.type}" for column in shown.columns], cells)
    console.out.print(f"{counted(shown.row_count, 'row')}, and {shown.skipped:,} more that a run would skip.")


def _refuse_to_overwrite(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise SpecError(f"{path} already exists. Move it, or name another place (for init, with --output).")
