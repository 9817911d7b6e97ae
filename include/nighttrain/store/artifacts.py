"""Artifacts: immutable folders, named by a fingerprint of all that went into them.

    artifacts/train/<fingerprint>/<token>/...       the files, in a place that no other writer uses
    artifacts/train/<fingerprint>/commit-0001.json  which token counts, and each file's size and checksum

An artifact exists once its commit does. If it is damaged, it is built again under the next commit number.

To keep a run from reading files that it does not use, a lookup checks only the file sizes and the summary. The other
checksums are verified when the files are requested. A reader that finds damage leaves a note in the artifact's folder,
and later lookups skip that artifact.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pydantic_core import to_jsonable_python

from nighttrain.errors import NighttrainError
from nighttrain.store.base import Store
from nighttrain.store.checksums import File, damaged_files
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


@dataclass(frozen=True)
class Artifact(Generic[S]):
    store: Store
    key: str
    files: dict[str, File]
    summary: S
    cached: bool = True

    @property
    def fingerprint(self) -> str:
        return self.key.split("/")[-2]

    @property
    def folder(self) -> Path:
        """Return a local folder with all of the artifact's files, after verifying their checksums."""
        return self.verify()

    def verify(self, subfolder: str = "", only: Container[str] | None = None) -> Path:
        """Check the files, or those of one subfolder, and return the local folder that holds them.

        If `only` has the names of some files in that folder, the others are neither downloaded nor checked.
        """
        prefix = f"{subfolder}/" if subfolder else ""
        expected = {name.removeprefix(prefix): file for name, file in self.files.items() if name.startswith(prefix)}
        if only is not None:
            expected = {name: file for name, file in expected.items() if name in only}
        folder = self.store.fetch(f"{self.key}/{prefix}", wanted=lambda name: name in expected)
        if damaged := damaged_files(folder, expected):
            problem = f"{self.store.uri(f'{self.key}/{prefix}{damaged[0]}')} is missing, or differs from its checksum."
            with suppress(OSError, NighttrainError):  # The store may be read-only.
                self.store.replace(f"{self.key}/{_DAMAGE_NOTE}", problem.encode())
            raise DamagedArtifact(problem, self.key)
        return folder

    def digest(self, *prefixes: str) -> str:
        """Return a digest of the files whose names start with one of the prefixes, or of all files."""
        return fingerprint({name: f.sha256 for name, f in self.files.items() if name.startswith(prefixes or "")})


@dataclass
class Draft:
    """A folder of the store while it is being written."""

    key: str
    folder: Path
    included: dict[str, str] = field(default_factory=dict)
    _known: dict[str, File] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return self.key.split("/")[-2]

    def include(self, artifact: Artifact, name: str, new_name: str) -> None:
        """Reuse a file of an artifact without reading it. The file is stored with the draft but is not in `folder`."""
        self.included[f"{self.key}/{new_name}"] = f"{artifact.key}/{name}"
        self._known[new_name] = artifact.files[name]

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
    if commits and (stored := _open_if_intact(store, commits[-1], summary)):
        return stored

    with drafting(store, f"{prefix}/") as draft:
        result = build(draft)
        (draft.folder / SUMMARY).write_bytes(result.to_bytes())
        commit = Commit(key=draft.key, files=draft.files())

    number = int(commits[-1].removesuffix(".json").rpartition("-")[2]) + 1 if commits else 1
    while True:
        commit_key = f"{prefix}/commit-{number:04d}.json"
        if store.create(commit_key, commit.to_bytes()):
            return Artifact(store, commit.key, commit.files, result, cached=False)
        if winner := _open_if_intact(store, commit_key, summary):
            store.delete(draft.key)
            return winner
        number += 1


def find_artifact(store: Store, kind: str, name: str, summary: type[S]) -> Artifact[S] | None:
    """Return the artifact with that fingerprint, or None if it is missing or damaged."""
    commits = _commit_keys(store, f"artifacts/{kind}/{name}")
    return _open_if_intact(store, commits[-1], summary) if commits else None


def open_artifact(store: Store, key: str, summary: type[S]) -> Artifact[S]:
    """Open the exact artifact that an earlier stage of the run produced.

    An artifact that has since been rebuilt in its place is not accepted, because it may differ from what the stages in
    between have checked.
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


def _open_if_intact(store: Store, commit_key: str, summary: type[S]) -> Artifact[S] | None:
    try:
        commit = Commit.read(store, commit_key)
        sizes = store.sizes(commit.key)
        if _DAMAGE_NOTE in sizes or any(sizes.get(name) != file.size for name, file in commit.files.items()):
            return None
        summary_key = f"{commit.key}/{SUMMARY}"
        content = store.read(summary_key)
        if content is None or File.of(content) != commit.files.get(SUMMARY):
            return None
        return Artifact(store, commit.key, commit.files, summary.parse(content, store.uri(summary_key)))
    except Damaged:
        return None
