"""These checks show that everything committed is whole and can be opened, whenever its writer was killed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.soak.checks.results import Claims
from benchmarks.soak.checks.store_files import StoreFiles, read, sha256
from benchmarks.soak.damage import Damage
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.ingest.inference.profiling import SourceProfile
from nighttrain.ingest.partitions.writer import Partition
from nighttrain.lite.variants import Exported
from nighttrain.pipeline.record import RunRecord
from nighttrain.releases.event_log import Event
from nighttrain.releases.release import Manifest
from nighttrain.reports.result import Result
from nighttrain.store import Document
from nighttrain.store.artifacts import Commit
from nighttrain.tasks.signature import ModelSummary
from nighttrain.validation.findings import Findings

_READERS: dict[str, type[Document]] = {
    "survey/*/*/summary.json": SourceProfile,
    "partition/*/*/summary.json": Partition,
    "ingest/*/*/summary.json": ExamplesSummary,
    "advice/*/*/summary.json": Findings,
    "validate/*/*/summary.json": Findings,
    "train/*/*/summary.json": ModelSummary,
    "evaluate/*/*/summary.json": Evaluation,
    "export/*/*/summary.json": Exported,
    "commit-*.json": Commit,
    "releases/log/[0-9]*.json": Event,
    "manifest.json": Manifest,
    "statistics.json": ExamplesSummary,
    "run.json": RunRecord,
    "result.json": Result,
}


@dataclass(frozen=True)
class Bundle:
    """This is a committed artifact or a release."""

    listing: Path
    """This commit or manifest lists its files."""
    root: Path

    def files(self) -> dict[Path, str]:
        """Return the path of each file, with the SHA-256 that it should have."""
        listed = read(self.listing)
        folder = self.root / listed["key"] if "key" in listed else self.listing.parent
        elsewhere = {name: self.root / key for name, key in listed.get("references", {}).items()}
        return {elsewhere.get(name, folder / name): file["sha256"] for name, file in listed["files"].items()}


def bundles(stored: StoreFiles) -> list[Bundle]:
    manifests = [stored.root / entry["key"] / "manifest.json" for entry in stored.releases("pruned").values()]
    return [Bundle(path, stored.root) for path in (*stored.root.glob("artifacts/*/*/commit-*.json"), *manifests)]


def whole(bundle: Bundle, damage: Damage) -> Claims:
    """Artifacts share files, so damage may spread among them. It must never spread to a new release."""
    changed = [path for path, digest in bundle.files().items() if sha256(path) != digest]
    if bundle.listing.name == "manifest.json":
        wrong = [str(path) for path in changed if path not in damage.flipped_in(bundle.listing.parent)]
    else:
        wrong = [str(path) for path in changed if not damage.is_damaged(path)]
    yield not wrong, f"{len(wrong)} files of {bundle.listing} are missing or changed: {wrong[:3]}"


def documents_in(bundle: Bundle) -> Iterator[Path]:
    yield bundle.listing
    yield from (path for path in bundle.files() if path.suffix == ".json")


def loose_documents(stored: StoreFiles) -> Iterator[Path]:
    """Yield the documents that belong to no bundle, such as events and the records of runs."""
    for path in stored.root.rglob("*.json"):
        key = path.relative_to(stored.root).as_posix()
        if key.startswith("releases/log/") or not key.startswith(("artifacts/", "releases/")):
            yield path


def readable(paths: Iterator[Path], damage: Damage) -> Claims:
    for path in paths:
        if damage.is_damaged(path):
            continue
        fields = read(path)
        yield isinstance(fields.get("format_version"), int), f"{path} has no format_version."
        for pattern, reader in _READERS.items():
            if path.match(pattern):
                reader.model_validate(fields)
