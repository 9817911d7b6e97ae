"""A release: a numbered, immutable bundle."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from nighttrain.errors import SpecError
from nighttrain.ingest.examples import ExamplesSummary, Origin, Preparation, newest_row
from nighttrain.lite.variants import Exported
from nighttrain.store import Document, Record, Store
from nighttrain.store.checksums import File, damaged_files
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
    """With every default filled in and every override applied. Each section is as the stage that reads it had it."""
    differing_settings: dict[str, dict[str, Any]] = {}
    """If the spec was edited during the run: for each stage, the keys that had another value when it ran."""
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
    baseline_name: str = "the baseline"
    """The model that `metrics["baseline"]` was measured on. It is not always the release that this one replaced."""
    model: ModelSummary
    export: Exported
    lineage: Lineage
    preparation: Preparation | None = None
    files: dict[str, File] = {}

    @property
    def newest_row(self) -> date | None:
        return newest_row(self.lineage.sources)

    @property
    def data_described(self) -> str:
        """The data date only says what a run may read, and the data can end long before it."""
        if self.newest_row:
            return f"its data ends on {self.newest_row}"
        return f"its data has no dates, and was read for the data date {self.data_date}"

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
    manifest_sha256: str | None = None
    """The manifest has the checksums of the other files. Older releases were made without this one."""

    @classmethod
    def of(cls, manifest: Manifest, key: str, manifest_sha256: str | None) -> Self:
        return cls(
            version=manifest.version,
            key=key,
            data_date=manifest.data_date,
            run_id=manifest.run_id,
            model_id=manifest.model.id,
            export_settings=manifest.export.settings,
            manifest_sha256=manifest_sha256,
        )


class DamagedRelease(Damaged):
    """A file of a release is not as it was released. Unlike an artifact, a release is never built again."""


@dataclass(frozen=True)
class Release:
    store: Store
    entry: Entry
    withdrawn: bool = False
    pruned: bool = False
    set_aside: bool = False
    """It is damaged, and a forced run goes on without its model and its statistics."""

    @property
    def version(self) -> int:
        return self.entry.version

    @property
    def folder(self) -> Path:
        """All its files, with their checksums verified."""
        self.verify()
        return self._fetched

    @cached_property
    def _fetched(self) -> Path:
        return self.store.fetch(self.entry.key)

    def uri(self, name: str = "") -> str:
        return self.store.uri(f"{self.entry.key}/{name}")

    @cached_property
    def manifest(self) -> Manifest:
        content = self.store.read(f"{self.entry.key}/{MANIFEST}") or b""
        try:
            manifest = Manifest.parse(content, self.uri(MANIFEST))
        except Damaged:
            raise self._damaged(MANIFEST) from None
        if self.entry.manifest_sha256 not in (None, File.of(content).sha256):
            raise self._damaged(MANIFEST)
        return manifest

    @property
    def has_intact_manifest(self) -> bool:
        with suppress(DamagedRelease):
            return bool(self.manifest)
        return False

    @cached_property
    def examples(self) -> ExamplesSummary | None:
        """The schema and the statistics of its data, if it has them."""
        if self.set_aside or STATISTICS not in self.manifest.files:
            return None
        return ExamplesSummary.parse(self.read(STATISTICS), self.uri(STATISTICS))

    def read(self, name: str) -> bytes:
        """The manifest or one of the files that it lists, with its checksum verified."""
        listed = self.manifest.files
        content = self.store.read(f"{self.entry.key}/{name}")
        if content is None or (name != MANIFEST and File.of(content) != listed[name]):
            raise self._damaged(name)
        return content

    @property
    def data_ends(self) -> date:
        """The date of its newest row. For data without dates, it is the data date."""
        return (self.manifest.newest_row if self.has_intact_manifest else None) or self.entry.data_date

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

    def verify(self) -> None:
        if not damaged_files(self._fetched, self.manifest.files):
            return
        # Of a release in a bucket, it may be only this machine's copy that is damaged. A second fetch renews it.
        if damaged := damaged_files(self.store.fetch(self.entry.key), self.manifest.files):
            raise self._damaged(damaged[0])

    def copy_files(self, target: Path, subfolder: str = "") -> None:
        """Copy the files that the manifest lists, or those of one subfolder, and verify the copies.

        The permissions are not copied, because those of a read-only store would keep us from moving the copies.
        """
        prefix, source = f"{subfolder}/" if subfolder else "", self.folder
        files = {
            name.removeprefix(prefix): file for name, file in self.manifest.files.items() if name.startswith(prefix)
        }
        for name in files:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / subfolder / name, target / name)
        if damaged := damaged_files(target, files):
            raise self._damaged(prefix + damaged[0])

    def copy_to(self, target: Path) -> None:
        """The whole bundle, in the place of any fetched before. Nothing changes unless all checksums are right."""
        names, fetched_before = [*self.manifest.files, MANIFEST], _fetched_files(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".fetching-") as scratch:
            copy = Path(scratch)
            self.copy_files(copy)
            (copy / MANIFEST).write_bytes(self.read(MANIFEST))
            for name in fetched_before.difference(names):
                (target / name).unlink(missing_ok=True)
            for name in names:
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).replace(target / name)

    def _damaged(self, name: str) -> DamagedRelease:
        return DamagedRelease(
            f"Release {self.version} is damaged: {self.uri(name)} is missing, or differs from its checksum in the "
            "store.\nRestore that file from a backup, or go back to an intact release with `nighttrain rollback --to`, "
            "or run the pipeline with --force to make a new release that is not compared with this one."
        )


def _fetched_files(target: Path) -> set[str]:
    """The files that an earlier fetch has put into a folder."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return set()
    try:
        return set(Manifest.parse((target / MANIFEST).read_bytes(), str(target / MANIFEST)).files)
    except (FileNotFoundError, NotADirectoryError, Damaged):
        raise SpecError(f"{target} holds something other than a fetched release. Name a new or empty folder.") from None
