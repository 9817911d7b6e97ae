"""A release: a numbered, immutable bundle."""

import shutil
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nighttrain.data.examples import ExamplesSummary, Origin, Preparation
from nighttrain.errors import SpecError
from nighttrain.lite.variants import Exported
from nighttrain.store import Document, Record, Store
from nighttrain.store.artifacts import File
from nighttrain.store.documents import Damaged
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.signature import ModelSummary

MANIFEST, STATISTICS, LABELS, MODEL_CARD = "manifest.json", "statistics.json", "labels.txt", "model_card.md"


class StepRun(Document):
    """One call of a step of the user's own."""

    name: str
    function: str
    inputs: dict[str, Any]
    """Each parameter's value, or the artifact or the step that it came from."""
    value: Any = None
    files: list[str] = []
    refusal: str | None = None


class Lineage(Record):
    spec: dict[str, Any]
    """With every default filled in and every override applied."""
    sources: list[Origin]
    code: list[tuple[str, str]]
    """Each of the user's modules with its SHA-256."""
    libraries: dict[str, str]
    artifacts: dict[str, str]
    """Each stage's key in the store."""
    tuned: dict[str, Any] = {}
    """The settings that tuning chose."""
    steps: list[StepRun] = []
    """The user's own checks, with their inputs and outputs."""


class Manifest(Document):
    pipeline: str
    version: int = 0
    data_date: date
    run_id: str
    created: datetime
    forced_by: str | None
    approved_by: str | None = None
    replaced: int | None = None
    anchor: int = 0
    """For the runs that have this release as their baseline."""
    reasons: list[str]
    metric: str | None
    """The one that decided."""
    metrics: dict[str, dict[str, float | None] | None]
    model: ModelSummary
    export: Exported
    lineage: Lineage
    preparation: Preparation | None = None
    files: dict[str, File] = {}

    @property
    def shipped_metrics(self) -> dict[str, float | None]:
        """Those of the TFLite file, if that could be run."""
        return self.metrics["tflite"] or self.metrics["candidate"] or {}

    @property
    def score(self) -> str:
        value = (self.metrics.get("candidate") or {}).get(self.metric or "")
        return "" if value is None else f"{self.metric} {value:.4g}"


class Entry(Record):
    """What the history knows of a release without opening it."""

    version: int
    key: str
    data_date: date
    run_id: str
    model_id: str
    export_settings: str


@dataclass(frozen=True)
class Release:
    store: Store
    entry: Entry
    withdrawn: bool = False
    pruned: bool = False

    @property
    def version(self) -> int:
        return self.entry.version

    @cached_property
    def folder(self) -> Path:
        return self.store.fetch(self.entry.key)

    def uri(self, name: str = "") -> str:
        return self.store.uri(f"{self.entry.key}/{name}")

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.store, f"{self.entry.key}/{MANIFEST}")

    @cached_property
    def examples(self) -> ExamplesSummary | None:
        """The schema and the statistics of its data. An adopted model has none."""
        return ExamplesSummary.find(self.store, f"{self.entry.key}/{STATISTICS}")

    @property
    def has_saved_model(self) -> bool:
        """One that was adopted as a `.tflite` has not."""
        return f"{SAVED_MODEL}/saved_model.pb" in self.manifest.files

    def prepared_otherwise(self, tonight: ExamplesSummary) -> list[str]:
        """Those of its columns that `data.prepare` makes or made, if that function has been edited since."""
        then, now = self.manifest.preparation, tonight.preparation
        if (then and then.code) == (now and now.code):
            return []
        signature, derived = self.manifest.model.signature, {name for p in (then, now) if p for name in p.derived}
        return [name for name in (*(column.name for column in signature.columns), signature.label) if name in derived]

    def is_of(self, model: ModelSummary, export_settings: str) -> bool:
        return (self.entry.model_id, self.entry.export_settings) == (model.id, export_settings)

    def verify(self, folder: Path | None = None) -> None:
        for name, expected in self.manifest.files.items():
            path = (folder or self.folder) / name
            if not path.is_file() or File.at(path) != expected:
                raise Damaged(
                    f"{self.uri(name)} is missing, or differs from its checksum in {MANIFEST}. "
                    "Restore it from a backup, or use another release."
                )

    def copy_to(self, target: Path) -> None:
        """The whole bundle, in the place of any fetched before. Nothing changes unless all checksums are right."""
        if target.exists() and not (target.is_dir() and ((target / MANIFEST).exists() or not any(target.iterdir()))):
            raise SpecError(f"{target} holds something other than a fetched release. Name a new or empty folder.")
        names = {*self.manifest.files, MANIFEST}
        before = {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()}
        fetched = {*Manifest.model_validate_json((target / MANIFEST).read_bytes()).files, MANIFEST} if before else set()
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".fetching-") as scratch:
            copy = Path(shutil.copytree(self.folder, Path(scratch) / "release"))
            self.verify(copy)
            for name in fetched - names:
                (target / name).unlink(missing_ok=True)
            for name in sorted(names, key=MANIFEST.__eq__):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).replace(target / name)
