"""The `predict` command, which writes a release's predictions to a CSV file."""

import csv
import re
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import SpecPath, StoreOption, Version, open_pipeline
from nighttrain.errors import SpecError, counted
from nighttrain.prediction.cells import escape_formula


class RuntimeOption(StrEnum):
    savedmodel = "savedmodel"
    tflite = "tflite"


def predict(
    spec_path: SpecPath,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A table, an image, a sound, or a folder of them. For a generator, it may be a number of images. "
            "For a forecaster, it is the recent history.",
        ),
    ],
    output: Annotated[Path, typer.Option(metavar="FILE.csv", help="The CSV file to write.")],
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The experiment whose model to use in place of a release.")
    ] = None,
    version: Version = None,
    runtime: Annotated[
        RuntimeOption, typer.Option(help="Which of the release's model files to run.")
    ] = RuntimeOption.savedmodel,
    explain: Annotated[
        int, typer.Option(metavar="N", min=0, help="Add each row's N most influential features, with their effects.")
    ] = 0,
    store_path: StoreOption = None,
) -> None:
    """Write a release's predictions for new data."""
    from nighttrain.commands.experiments.named_models import find_model
    from nighttrain.prediction.forecaster import predictor_for

    spec, store = open_pipeline(spec_path, store_path)
    chosen = find_model(store, version, experiment)
    inputs = {path.resolve() for path in (source, spec_path, spec.resolve(spec.data.source))}
    if output.is_dir() or output.resolve() in inputs:
        raise SpecError(f"--output {output} is a folder, or one of the input files. Name another file.")
    if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl"):
        raise SpecError(f"--output is always written as CSV, but got {output.name}. Give a name that ends in .csv.")
    if chosen.outcome == "withdrawn":
        console.err.print(f"Release {chosen.version} was withdrawn by a rollback.")
    run = chosen.runner(runtime.value)
    predictor = predictor_for(spec, chosen.model.signature, run, chosen.trained_on, source, explain=explain)
    rows = errors = 0
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output.parent, prefix=".predicting-") as scratch, console.progress_bar():
        draft = Path(scratch) / output.name
        pictures = _Pictures(Path(scratch) / f"{output.name}.pictures", output)
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            columns = predictor.columns
            writer.writerow(map(escape_formula, columns))
            for row in predictor.rows():
                rows += 1
                if "error" in row:
                    errors += 1
                writer.writerow(escape_formula(pictures.save(row.get(name), rows)) for name in columns)
        pictures.publish()
        draft.replace(output)
    unread = f" {counted(errors, 'row')} could not be read; the error column says why." if errors else ""
    also = f", and their pictures to {pictures.folder}" if pictures.count else ""
    console.out.print(f"Wrote {counted(rows, 'row')} to {output}{also}, from {chosen.title} ({runtime}).{unread}")


class _Pictures:
    """The predictions that are PNG files. They go to a folder named after the CSV file, and replace earlier ones."""

    def __init__(self, draft: Path, output: Path) -> None:
        self._draft, self.count = draft, 0
        self.folder = output.with_name(output.stem if output.suffix else f"{output.name}_pictures")

    def save(self, cell: object, row: int) -> object:
        """Save a picture and return its path from the CSV file's folder. Return any other cell as it is."""
        if not isinstance(cell, bytes):
            return cell
        if not self.count:
            has_other_files = any(not re.fullmatch(r"\d{6,}\.png", file.name) for file in self.folder.glob("[!.]*"))
            if self.folder.is_file() or has_other_files:
                raise SpecError(f"The pictures would go to {self.folder}, which holds other files. Change --output.")
            self._draft.mkdir()
        self.count += 1
        (self._draft / f"{row:06d}.png").write_bytes(cell)
        return f"{self.folder.name}/{row:06d}.png"

    def publish(self) -> None:
        if self.count:
            self.folder.mkdir(exist_ok=True)
            for old in self.folder.glob("[0-9]*.png"):
                old.unlink()
            for new in self._draft.iterdir():
                new.replace(self.folder / new.name)
