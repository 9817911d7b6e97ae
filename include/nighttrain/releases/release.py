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
from nighttrain.releases.contract import Contract
from nighttrain.spec import Spec
from nighttrain.spec.section import dotted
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
    """This maps each parameter to its value, or to the artifact or step that it came from."""
    value: Any = None
    files: list[str] = []
    refusal: str | None = None


class Lineage(Record):
    spec: dict[str, Any]
    """The spec has all defaults and overrides applied. Each section is recorded as the stage that reads it saw it."""
    differing_settings: dict[str, dict[str, Any]] = {}
    """If the spec was edited during the run, this maps each stage to the keys that had another value when it ran."""
    sources: list[Origin]
    code: list[tuple[str, str]]
    """This lists each of the user's modules with its SHA-256."""
    libraries: dict[str, str]
    artifacts: dict[str, str]
    """This maps each stage to its artifact's key in the store."""
    tuned: dict[str, Any] = {}
    """These are the hyperparameters that tuning chose."""
    steps: list[StepRun] = []
    """These are the user's own checks, with their inputs and outputs."""

    def changed_settings(self, spec: Spec) -> list[str]:
        """Return the dotted keys that have another value in `spec`. A newly introduced key counts only if it is set."""
        before, now = dotted(self.spec), dotted(spec.model_dump(mode="json"))
        is_set = dotted(spec.model_dump(mode="json", exclude_defaults=True))
        return [key for key in {**before, **is_set} if before.get(key) != now.get(key)]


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
    """This is the version of the anchor for runs that have this release as their baseline."""
    contract_number: int | None = None
    """Older releases have no number here. `History.contract_of` knows theirs too."""
    contract_changes: list[str] = []
    """If the release that this one replaced has another contract, this is what an app must change."""
    reasons: list[str]
    metric: str | None
    """This is the metric that decided the verdict."""
    metrics: dict[str, dict[str, float | None] | None]
    baseline_name: str = "the baseline"
    """The model that `metrics["baseline"]` was measured on. It is not always the release that this one replaced."""
    model: ModelSummary
    export: Exported
    lineage: Lineage
    preparation: Preparation | None = None
    files: dict[str, File] = {}

    @property
    def contract(self) -> Contract:
        return Contract.of(self.model, self.export.portable)

    @property
    def newest_row(self) -> date | None:
        return newest_row(self.lineage.sources)

    @property
    def data_described(self) -> str:
        """Say when the data ends. That can be long before the data date, which only limits what a run may read."""
        if self.newest_row:
            return f"its data ends on {self.newest_row}"
        return f"its data has no dates, and was read for the data date {self.data_date}"

    @property
    def shipped_metrics(self) -> dict[str, float | None]:
        """Return the TFLite file's metrics, or the SavedModel's if the TFLite file could not be run."""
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
    """This is the manifest's checksum, which older releases lack. The manifest has those of the other files."""
    contract: int | None = None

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
            contract=manifest.contract_number,
        )


class DamagedRelease(Damaged):
    """A file of a release has changed since it was released. Unlike an artifact, a release is never rebuilt."""


@dataclass(frozen=True)
class Release:
    store: Store
    entry: Entry
    withdrawn: bool = False
    pruned: bool = False
    set_aside: bool = False
    """If true, the release is damaged, and a forced run continues without its model and statistics."""

    @property
    def version(self) -> int:
        return self.entry.version

    @property
    def folder(self) -> Path:
        """Return a local folder with all of the release's files, after verifying their checksums."""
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
        """Return the schema and statistics of the release's data, or None if it has none."""
        if self.set_aside or STATISTICS not in self.manifest.files:
            return None
        return ExamplesSummary.parse(self.read(STATISTICS), self.uri(STATISTICS))

    def read(self, name: str) -> bytes:
        """Return the content of the manifest or of a file that it lists, after verifying the checksum."""
        listed = self.manifest.files
        content = self.store.read(f"{self.entry.key}/{name}")
        if content is None or (name != MANIFEST and File.of(content) != listed[name]):
            raise self._damaged(name)
        return content

    @property
    def data_ends(self) -> date:
        """Return the date of the newest row in the release's data, or the data date if the rows have no dates."""
        return (self.manifest.newest_row if self.has_intact_manifest else None) or self.entry.data_date

    @property
    def has_saved_model(self) -> bool:
        """Return whether the release has a SavedModel. One that was adopted as a `.tflite` has none."""
        return f"{SAVED_MODEL}/saved_model.pb" in self.manifest.files

    def prepared_otherwise(self, tonight: ExamplesSummary) -> list[str]:
        """Return the release's columns that come from `data.prepare`, if that function has changed since."""
        then, now = self.manifest.preparation, tonight.preparation
        if (then and then.code) == (now and now.code):
            return []
        signature = self.manifest.model.signature
        derived = {name for preparation in (then, now) if preparation for name in preparation.derived}
        used = [*(column.name for column in signature.columns), signature.label]
        return [name for name in used if name in derived]

    def is_of(self, model: ModelSummary, export_settings: str) -> bool:
        return (self.entry.model_id, self.entry.export_settings) == (model.id, export_settings)

    def verify(self) -> None:
        if not damaged_files(self._fetched, self.manifest.files):
            return
        # If the release is in a bucket, only the cached copy may be damaged. A second fetch replaces it.
        if damaged := damaged_files(self.store.fetch(self.entry.key), self.manifest.files):
            raise self._damaged(damaged[0])

    def copy_files(self, target: Path, subfolder: str = "") -> None:
        """Copy the files that the manifest lists, or those of one subfolder, and verify the copies.

        The permissions are not copied, because those of a read-only store would keep us from moving the copies.
        """
        prefix = f"{subfolder}/" if subfolder else ""
        source = self.folder
        files = {
            name.removeprefix(prefix): file for name, file in self.manifest.files.items() if name.startswith(prefix)
        }
        for name in files:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / subfolder / name, target / name)
        if damaged := damaged_files(target, files):
            raise self._damaged(prefix + damaged[0])

    def copy_to(self, target: Path) -> None:
        """Copy the whole release into a folder, replacing one that was fetched there before.

        The folder is not changed unless every checksum matches.
        """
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
    """Return the names of the files that an earlier fetch put into the folder."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return set()
    try:
        return set(Manifest.parse((target / MANIFEST).read_bytes(), str(target / MANIFEST)).files)
    except (FileNotFoundError, NotADirectoryError, Damaged):
        raise SpecError(f"{target} holds something other than a fetched release. Name a new or empty folder.") from None
