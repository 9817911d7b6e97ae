"""`push.publish.to`: the static site from which apps update.

    manifest.json                   which release the devices of each contract get
    7-ab12cd34/model.tflite         a release's files, which never change
    7-ab12cd34/known_answers.json
    try.html                        the page of `try_page.py`, if the spec asks for it

The files are written first, and the manifest is replaced last and whole.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from nighttrain.errors import SpecError
from nighttrain.lite.known_answers import KNOWN_ANSWERS, KnownAnswers, known_answers
from nighttrain.lite.quantize import BITS
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import MAIN_FILE
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollouts
from nighttrain.releases.release import Release
from nighttrain.store import Document, Record, Store
from nighttrain.store.checksums import File
from nighttrain.store.documents import Damaged

SITE_MANIFEST = "manifest.json"
CACHE_FOR_EVER = "public, max-age=31536000, immutable"
ALWAYS_REVALIDATE = "no-cache"


class SiteFile(Record):
    file: str
    sha256: str
    size: int


class PublishedRelease(SiteFile):
    version: int
    known_answers: SiteFile


class NextRelease(PublishedRelease):
    percent: int


class PublishedContract(Record):
    stable: PublishedRelease
    next: NextRelease | None


class SiteManifest(Document):
    pipeline: str
    origin: str
    """The folder of the store's first release. It tells apart two stores whose pipelines have the same name."""
    revision: int
    """The length of the release log that the manifest shows. A slow writer never replaces a later revision."""
    contracts: dict[int, PublishedContract]

    @property
    def releases(self) -> Iterator[PublishedRelease]:
        for contract in self.contracts.values():
            yield from filter(None, (contract.stable, contract.next))


def update_site(store: Store, pipeline: str, site: Store) -> None:
    """Make the site show the rollouts as they are now. This is safe to repeat, and to run in several processes."""

    def change(content: bytes | None) -> bytes | None:
        # The history is read after the manifest, so it is at least as new, whichever process wrote that.
        history = History.read(store)
        if not history.releases:
            return None
        published = _own_manifest(content, site, pipeline, history)
        manifest = _add_releases(history, pipeline, site, published)
        return None if manifest == published else manifest.to_bytes()

    site.update(SITE_MANIFEST, change, ALWAYS_REVALIDATE)


def prune_site(store: Store, pipeline: str, site: Store) -> None:
    """Remove the files of pruned releases. No manifest names such a release once the site is up to date."""
    pruned = {_folder(release) for release in History.read(store).releases if release.pruned}
    update_site(store, pipeline, site)
    for folder in pruned.intersection(site.children("")):
        site.delete(folder)


def check_site(store: Store, pipeline: str, site: Store) -> None:
    """Raise if the site belongs to another pipeline or another store."""
    if content := site.read(SITE_MANIFEST):
        _own_manifest(content, site, pipeline, History.read(store))


def _own_manifest(content: bytes | None, site: Store, pipeline: str, history: History) -> SiteManifest | None:
    if content is None:
        return None
    uri = site.uri(SITE_MANIFEST)
    advice = "Give push.publish.to a folder of its own or, to replace what apps get from there, delete that file."
    try:
        manifest = SiteManifest.parse(content, uri)
    except Damaged:
        raise SpecError(f"{uri} is damaged, or was not written by Nighttrain. {advice}") from None
    if manifest.pipeline != pipeline:
        raise SpecError(f"{uri} belongs to the pipeline {manifest.pipeline}. {advice}")
    if manifest.revision > history.events or manifest.origin != _folder(history.releases[0]):
        raise SpecError(f"{uri} names releases that the store {history.store.uri()} does not have. {advice}")
    return manifest


def _add_releases(history: History, pipeline: str, site: Store, published: SiteManifest | None) -> SiteManifest:
    """Add the files that the site lacks, and return the manifest that names them."""
    known = {entry.version: entry for entry in (published.releases if published else ())}

    def entry_of(release: Release) -> dict[str, object]:
        entry = known.get(release.version)
        return (entry if entry and _is_whole(entry, site) else _add(release, site)).model_dump(exclude={"percent"})

    contracts = {}
    for number, rollout in rollouts(history).items():
        if rollout.stable:
            begun = rollout.next and entry_of(rollout.next) | {"percent": rollout.percent(rollout.next)}
            contracts[number] = PublishedContract.model_validate({"stable": entry_of(rollout.stable), "next": begun})
    origin = _folder(history.releases[0])
    return SiteManifest(pipeline=pipeline, origin=origin, revision=history.events, contracts=contracts)


def _is_whole(entry: PublishedRelease, site: Store) -> bool:
    return all(File.of(site.read(file.file) or b"").sha256 == file.sha256 for file in (entry, entry.known_answers))


def _add(release: Release, site: Store) -> PublishedRelease:
    folder = _folder(release)
    model = _add_file(site, f"{folder}/{MAIN_FILE}", release.read(MAIN_FILE))
    if KNOWN_ANSWERS in release.manifest.files:
        answers = _add_file(site, f"{folder}/{KNOWN_ANSWERS}", release.read(KNOWN_ANSWERS))
    else:
        # Another machine may round differently, so the first writer's file counts.
        site.create(f"{folder}/{KNOWN_ANSWERS}", _missing_answers(release).to_bytes(), CACHE_FOR_EVER)
        answers = _add_file(site, f"{folder}/{KNOWN_ANSWERS}", site.read(f"{folder}/{KNOWN_ANSWERS}") or b"")
    return PublishedRelease(version=release.version, known_answers=answers, **model.model_dump())


def _add_file(site: Store, key: str, content: bytes) -> SiteFile:
    if not site.create(key, content, CACHE_FOR_EVER):  # It is there already, and is repaired if it has been damaged.
        site.update(key, lambda stored: None if stored == content else content, CACHE_FOR_EVER)
    return SiteFile(file=key, **File.of(content).model_dump())


def _missing_answers(release: Release) -> KnownAnswers:
    """Make the known answers of a release that was adopted, or was made before releases had them."""
    model, exported, examples = release.manifest.model, release.manifest.export, release.examples
    if model.adapter or exported.flex_ops or not (examples and exported.chosen):
        return KnownAnswers(classes=tuple(model.signature.task.class_names))
    file = file_runner(release.folder / MAIN_FILE, model.signature, exported.portable)
    return known_answers(file, model.signature, examples.train.columns, BITS[exported.chosen.name])


def _folder(release: Release) -> str:
    return PurePosixPath(release.entry.key).name
