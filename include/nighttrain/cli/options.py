"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from nighttrain.pipeline import store_of
from nighttrain.spec import Spec, load_spec, parse_overrides
from nighttrain.store import Store

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The pipeline's YAML file.", show_default=False)]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="FOLDER",
        help="The folder or gs:// path that holds the runs and releases. "
        "Default: NIGHTTRAIN_STORE, or else .nighttrain in the working folder.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Version = Annotated[
    int | None,
    typer.Option("--version", metavar="N", help="The number of the release to use. Default: the current one."),
]
Day = Annotated[
    str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="The last day of data to read. Default: yesterday.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a key of the spec, as in train.epochs=5. The value is YAML. You can repeat this option.",
    ),
]


def open_pipeline(path: Path, store: str | None, overrides: list[str] | None = None) -> tuple[Spec, Store]:
    spec = load_spec(path, parse_overrides(overrides or []))
    return spec, store_of(spec, store)
