"""The store as a folder of a Cloud Storage bucket. What is fetched or written passes through a local cache."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import google.cloud.storage as storage
from google.api_core.exceptions import NotFound, PreconditionFailed
from google.cloud.storage.exceptions import DataCorruption
from google.cloud.storage.retry import DEFAULT_RETRY
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from nighttrain import cloud
from nighttrain.store import cache
from nighttrain.store.base import Store, checked

T = TypeVar("T")
_TRANSFERS = 8
_RETRY = DEFAULT_RETRY.with_delay(initial=0.5, maximum=20).with_timeout(180)
_WRITER = "nighttrain-writer"


def _give_up(state: Any) -> None:
    raise cloud.Unavailable(f"A transfer failed its checksum three times. {state.outcome.exception()}")


_until_intact = retry(
    retry=retry_if_exception_type(DataCorruption), stop=stop_after_attempt(3), retry_error_callback=_give_up
)


@dataclass(frozen=True)
class GcsStore(Store):
    bucket: str
    root: str
    access: cloud.Access

    @classmethod
    def at(cls, uri: str, access: cloud.Access) -> Self:
        bucket, _, root = uri.removeprefix("gs://").partition("/")
        return cls(bucket, root.strip("/"), access)

    def uri(self, key: str = "") -> str:
        return f"gs://{self.bucket}/{self._name(key)}".rstrip("/")

    @_until_intact
    def read(self, key: str) -> bytes | None:
        with self._asking("read", key), suppress(NotFound):
            return self._blob(key).download_as_bytes(checksum="crc32c", retry=_RETRY)
        return None

    def create(self, key: str, content: bytes) -> bool:
        with self._asking("write", key):
            blob, mark = self._blob(key), secrets.token_hex(8)
            blob.metadata = {_WRITER: mark}
            try:
                blob.upload_from_string(content, _type(key), if_generation_match=0, checksum="crc32c", retry=_RETRY)
            except PreconditionFailed:  # Also the answer to our own write, repeated because its reply was lost.
                stored = blob.bucket.get_blob(blob.name, retry=_RETRY)
                return bool(stored and (stored.metadata or {}).get(_WRITER) == mark)
        return True

    def replace(self, key: str, content: bytes) -> None:
        with self._asking("write", key):
            self._blob(key).upload_from_string(content, _type(key), checksum="crc32c", retry=_RETRY)

    def children(self, prefix: str) -> list[str]:
        with self._asking("list", prefix):
            start = self._start(prefix)
            listed = _client(self.access).list_blobs(self.bucket, prefix=start, delimiter="/", retry=_RETRY)
            names = [blob.name for blob in listed] + list(listed.prefixes)  # Those are known once all pages are read.
        return sorted({name.removeprefix(start).rstrip("/") for name in names} - {""})

    def sizes(self, prefix: str, starting: str = "") -> dict[str, int]:
        return {name: blob.size for name, blob in self._objects(prefix, starting).items()}

    def delete(self, prefix: str) -> None:
        def remove(blob: storage.Blob) -> None:
            with suppress(NotFound):
                blob.delete(retry=_RETRY)

        with self._asking("delete", prefix):
            objects = self._objects(prefix)
            _in_parallel(remove, [blob for name, blob in objects.items() if "/" not in name])
            _in_parallel(remove, [blob for name, blob in objects.items() if "/" in name])
        cache.forget(self._local(prefix))

    def copy(self, keys: Mapping[str, str]) -> None:
        def rewrite(new_key: str) -> None:
            source, target = self._blob(keys[new_key]), self._blob(new_key)
            token = target.rewrite(source, retry=_RETRY)[0]
            while token:
                token = target.rewrite(source, token, retry=_RETRY)[0]
            cache.link(self._local(keys[new_key]), self._local(new_key))

        with self._asking("copy within", ""):
            _in_parallel(rewrite, keys)

    def fetch(self, prefix: str, starting: str = "", wanted: Callable[[str], object] | None = None) -> Path:
        """If only some names are of interest, the folder may hold older versions of the others, or none."""
        folder = self._local(prefix)
        before = {name for name in cache.files(folder) if name.startswith(starting)}
        objects = self._objects(prefix, starting)
        for name in before - objects.keys():
            cache.forget(folder / name)

        @_until_intact
        def download(name: str) -> None:
            if not cache.holds(folder / name, objects[name].crc32c):
                with cache.arriving(folder / name) as path:  # As it is stored, or a gzipped object would never match.
                    objects[name].download_to_filename(str(path), raw_download=True, checksum="crc32c", retry=_RETRY)

        with self._asking("read", prefix):
            try:
                _in_parallel(download, filter(wanted, objects))
            except NotFound:
                raise cloud.Unavailable(f"{self.uri(prefix)} changed while it was being read. Try again.") from None
        return folder

    @contextmanager
    def writing(self, prefix: str) -> Iterator[Path]:
        with cache.workplace(self._local(prefix)) as folder:
            yield folder
            self.flush(prefix, folder)

    def flush(self, prefix: str, folder: Path) -> None:
        def upload(name: str) -> None:
            key = f"{prefix}/{name}"
            self._blob(key).upload_from_filename(str(folder / name), _type(key), checksum="crc32c", retry=_RETRY)

        with self._asking("write", prefix):
            _in_parallel(_until_intact(upload), cache.files(folder))

    def _objects(self, prefix: str, starting: str = "") -> dict[str, storage.Blob]:
        """Without the empty objects that stand for folders, and those whose names would lead out of the cache."""
        with self._asking("list", prefix):
            start = self._start(prefix)
            listed = _client(self.access).list_blobs(self.bucket, prefix=start + starting, retry=_RETRY)
            named = {blob.name.removeprefix(start): blob for blob in listed}
        return {name: blob for name, blob in named.items() if not {"", ".", ".."} & set(name.split("/"))}

    def _asking(self, verb: str, key: str) -> AbstractContextManager[None]:
        return cloud.explained(f"{verb} {self.uri(key)}", "roles/storage.objectUser")

    def _blob(self, key: str) -> storage.Blob:
        return _client(self.access).bucket(self.bucket).blob(self._name(key))

    def _name(self, key: str) -> str:
        return "/".join([*checked(self.root).parts, *checked(key).parts])

    def _start(self, prefix: str) -> str:
        return f"{self._name(prefix)}/".lstrip("/")

    def _local(self, key: str) -> Path:
        return cache.folder() / self.bucket / self._name(key)


def _client(access: cloud.Access) -> storage.Client:
    return _client_of(access, os.environ.get("STORAGE_EMULATOR_HOST"), os.getpid())


@lru_cache(maxsize=16)
def _client_of(access: cloud.Access, emulator: str | None, process: int) -> storage.Client:
    """A forked process must not share its parent's connections."""
    if emulator:
        return storage.Client.create_anonymous_client()
    return storage.Client(project=None, credentials=access.credentials())


def _type(key: str) -> str:
    """So that the console shows a report rather than downloading it."""
    return {".html": "text/html; charset=utf-8", ".json": "application/json"}.get(
        Path(key).suffix, "application/octet-stream"
    )


def _in_parallel(function: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(_TRANSFERS) as threads:
        list(threads.map(function, items))
