"""Artifacts: immutable folders, named by a fingerprint of all that went into them.

    artifacts/train/<fingerprint>/<token>/...       the files, in a place that no other writer uses
    artifacts/train/<fingerprint>/commit-0001.json  which token counts, and each file's size and checksum

An artifact exists once its commit does. If it is damaged, it is built again under the next commit number.

To keep a run from reading files that it does not use, a lookup checks only the file sizes and the summary. The other
checksums are verified when the files are requested. A reader that finds damage leaves a note in the artifact's folder,
and later lookups skip that artifact.

A commit may list files that stay in the folders of other artifacts. Such a reference adds no object to the store, and
is verified like any other file.
"""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pydantic_core import to_jsonable_python

from nighttrain.errors import NighttrainError
from nighttrain.store.base import Store
from nighttrain.store.checksums import File, damaged_files, is_intact
from nighttrain.store.documents import Damaged, Document

S = TypeVar("S", bound=Document)
SUMMARY = "summary.json"
_DAMAGE_NOTE = "damaged.txt"


class DamagedArtifact(Damaged):
    """An artifact cannot be used. The stage that made it builds it again when it is next executed."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class Commit(Document):
    key: str
    files: dict[str, File]
    references: dict[str, str] = {}
    """For each of the files that another artifact holds, its key there."""


@dataclass(frozen=True)
class Artifact(Generic[S]):
    store: Store
    key: str
    files: dict[str, File]
    summary: S
    cached: bool = True
    references: Mapping[str, str] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return self.key.split("/")[-2]

    @property
    def folder(self) -> Path:
        """Return a local folder with the artifact's own files, after verifying their checksums."""
        return self.verify()

    @property
    def referred_artifacts(self) -> set[str]:
        """Return the keys of the other artifacts that hold some of its files."""
        return set(map(_artifact_key, self.references.values()))

    def key_of(self, name: str) -> str:
        return self.references.get(name) or f"{self.key}/{name}"

    def paths(self, names: Iterable[str]) -> list[Path]:
        """Return a local path for each of these files, wherever it is stored, after verifying its checksum."""
        names = list(names)
        expected = {self.key_of(name): self.files[name] for name in names}
        local = self.store.fetch_objects(expected, lambda key, path: is_intact(path, expected[key]))
        if damaged := [key for key, file in expected.items() if not is_intact(local[key], file)]:
            raise self._note_damage(damaged)
        return [local[self.key_of(name)] for name in names]

    def verify(self, subfolder: str = "", only: Container[str] | None = None) -> Path:
        """Check the artifact's own files, or those of one subfolder, and return the local folder that holds them.

        If `only` has the names of some files in that folder, the others are neither downloaded nor checked.
        """
        prefix = f"{subfolder}/" if subfolder else ""
        own = [name for name in self.files if name.startswith(prefix) and name not in self.references]
        expected = {name.removeprefix(prefix): self.files[name] for name in own}
        if only is not None:
            expected = {name: file for name, file in expected.items() if name in only}
        folder = self.store.fetch(f"{self.key}/{prefix}", wanted=lambda name: name in expected)
        if damaged := damaged_files(folder, expected):
            raise self._note_damage([f"{self.key}/{prefix}{name}" for name in damaged])
        return folder

    def digest(self, *prefixes: str) -> str:
        """Return a digest of the files whose names start with one of the prefixes, or of all files."""
        return fingerprint({name: f.sha256 for name, f in self.files.items() if name.startswith(prefixes or "")})

    def _note_damage(self, keys: list[str]) -> DamagedArtifact:
        """Leave a note in this artifact and in those that hold the damaged files, and return the error to raise."""
        problem = f"{self.store.uri(keys[0])} is missing, or differs from its checksum."
        with suppress(OSError, NighttrainError):  # The store may be read-only.
            for artifact in {self.key, *map(_artifact_key, keys)}:
                self.store.replace(f"{artifact}/{_DAMAGE_NOTE}", problem.encode())
        return DamagedArtifact(problem, self.key)


@dataclass
class Draft:
    """A folder of the store while it is being written."""

    key: str
    folder: Path
    included: dict[str, str] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)
    _known: dict[str, File] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return self.key.split("/")[-2]

    def include(self, artifact: Artifact, name: str, new_name: str) -> None:
        """Reuse a file of an artifact without reading it. The file is stored with the draft but is not in `folder`."""
        self.included[f"{self.key}/{new_name}"] = artifact.key_of(name)
        self._known[new_name] = artifact.files[name]

    def refer_to(self, artifact: Artifact, name: str, new_name: str) -> None:
        """List a file of an artifact as one of the draft's, and leave it where it is. `Artifact.paths` finds it."""
        self.references[new_name] = artifact.key_of(name)
        self._known[new_name] = artifact.files[name]

    def copy_references(self) -> None:
        """Also put the files that the draft refers to into its folder, for other programs. Nighttrain ignores these."""
        self.included |= {f"{self.key}/{name}": key for name, key in self.references.items()}

    def files(self) -> dict[str, File]:
        paths = {path.relative_to(self.folder).as_posix(): path for path in self.folder.rglob("*") if path.is_file()}
        return {name: self._known.get(name) or File.at(paths[name]) for name in sorted({*paths, *self._known})}


@contextmanager
def drafting(store: Store, prefix: str) -> Iterator[Draft]:
    """Yield a draft under a new key that starts with the prefix, and remove the draft if the block fails."""
    key = prefix + secrets.token_hex(4)
    try:
        with store.writing(key) as folder:
            draft = Draft(key, folder)
            yield draft
            store.copy(draft.included)
    except BaseException:
        with suppress(NighttrainError):  # Do not hide the original error. Pruning removes what is left.
            store.delete(key)
        raise


def fingerprint(*inputs: object) -> str:
    """Return a short hash of JSON-like values and pydantic models that is the same in every process."""
    text = json.dumps(to_jsonable_python(inputs), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def build_artifact(
    store: Store, kind: str, inputs: object, summary: type[S], build: Callable[[Draft], S]
) -> Artifact[S]:
    """Return the stored artifact for these inputs if it is intact. Otherwise call `build` and store its output."""
    prefix = f"artifacts/{kind}/{fingerprint(inputs)}"
    commits = _commit_keys(store, prefix)
    if commits and (stored := _open_if_reusable(store, commits[-1], summary)):
        return stored

    with drafting(store, f"{prefix}/") as draft:
        result = build(draft)
        (draft.folder / SUMMARY).write_bytes(result.to_bytes())
        commit = Commit(key=draft.key, files=draft.files(), references=draft.references)

    number = int(commits[-1].removesuffix(".json").rpartition("-")[2]) + 1 if commits else 1
    while True:
        commit_key = f"{prefix}/commit-{number:04d}.json"
        if store.create(commit_key, commit.to_bytes()):
            return Artifact(store, commit.key, commit.files, result, cached=False, references=commit.references)
        if winner := _open_if_reusable(store, commit_key, summary):
            store.delete(draft.key)
            return winner
        number += 1


def find_artifact(store: Store, kind: str, name: str, summary: type[S]) -> Artifact[S] | None:
    """Return the artifact with that fingerprint, or None if it is missing or damaged."""
    commits = _commit_keys(store, f"artifacts/{kind}/{name}")
    return _open_if_reusable(store, commits[-1], summary) if commits else None


def open_artifact(store: Store, key: str, summary: type[S]) -> Artifact[S]:
    """Open the exact artifact that an earlier stage of the run produced.

    An artifact that has since been rebuilt in its place is not accepted, because it may differ from what the stages in
    between have checked. The files that it refers to are not looked at until they are requested.
    """
    for commit_key in reversed(_commit_keys(store, key.rpartition("/")[0])):
        stored = _open_if_intact(store, commit_key, summary)
        if stored and stored.key == key:
            return stored
    raise DamagedArtifact(f"Files of {store.uri(key)} are missing or damaged.", key)


def find_summary(store: Store, key: str, summary: type[S]) -> S | None:
    """Return the summary of the artifact at that key, or None if the artifact is missing or damaged."""
    with suppress(DamagedArtifact):
        return open_artifact(store, key, summary).summary
    return None


def _commit_keys(store: Store, prefix: str) -> list[str]:
    return [f"{prefix}/{name}" for name in store.children(prefix) if name.startswith("commit-")]


def _artifact_key(file_key: str) -> str:
    """Return the start of a file's key that names its artifact: artifacts/KIND/FINGERPRINT/TOKEN."""
    return "/".join(file_key.split("/")[:4])


def _open_if_reusable(store: Store, commit_key: str, summary: type[S]) -> Artifact[S] | None:
    """Return the artifact if it is intact, and the files that it refers to are still there."""
    artifact = _open_if_intact(store, commit_key, summary)
    if artifact is None:
        return None
    referred: dict[str, dict[str, File]] = defaultdict(dict)
    for name, key in artifact.references.items():
        holder = _artifact_key(key)
        referred[holder][key.removeprefix(f"{holder}/")] = artifact.files[name]
    return artifact if all(_has_files(store, holder, files) for holder, files in referred.items()) else None


def _has_files(store: Store, key: str, files: Mapping[str, File]) -> bool:
    """Return whether an artifact's folder has these files in their full sizes, and no note of damage."""
    sizes = store.sizes(key)
    return _DAMAGE_NOTE not in sizes and all(sizes.get(name) == file.size for name, file in files.items())


def _open_if_intact(store: Store, commit_key: str, summary: type[S]) -> Artifact[S] | None:
    try:
        commit = Commit.read(store, commit_key)
        own = {name: file for name, file in commit.files.items() if name not in commit.references}
        if not _has_files(store, commit.key, own):
            return None
        summary_key = f"{commit.key}/{SUMMARY}"
        content = store.read(summary_key)
        if content is None or File.of(content) != commit.files.get(SUMMARY):
            return None
        parsed = summary.parse(content, store.uri(summary_key))
        return Artifact(store, commit.key, commit.files, parsed, references=commit.references)
    except Damaged:
        return None
