"""The store as a folder of a Cloud Storage bucket. Downloads and uploads pass through a local cache."""

import os
import secrets
import time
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
_PARALLEL_TRANSFERS = 8
_RETRY = DEFAULT_RETRY.with_delay(initial=0.5, maximum=20).with_timeout(180)
_WRITER = "nighttrain-writer"

WRITE_INTERVAL = "NIGHTTRAIN_GCS_WRITE_INTERVAL"
"""This variable sets the seconds between two writes of one object, for an emulator. The service allows one a second."""
_MOST_WRITES_REMEMBERED = 10_000
_last_written: dict[str, float] = {}


def _give_up(state: Any) -> None:
    raise cloud.Unavailable(f"A transfer failed its checksum three times. {state.outcome.exception()}")


_retry_if_corrupt = retry(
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

    @property
    def seconds_between_writes(self) -> float:
        return float(os.environ.get(WRITE_INTERVAL, 1))

    @_retry_if_corrupt
    def read(self, key: str) -> bytes | None:
        with self._explain_errors("read", key), suppress(NotFound):
            return self._blob(key).download_as_bytes(checksum="crc32c", retry=_RETRY)
        return None

    def create(self, key: str, content: bytes, cache_control: str | None = None) -> bool:
        with self._explain_errors("write", key):
            blob, writer_id = self._blob(key), secrets.token_hex(8)
            blob.metadata = {_WRITER: writer_id}
            blob.cache_control = cache_control
            try:
                blob.upload_from_string(
                    content, _content_type(key), if_generation_match=0, checksum="crc32c", retry=_RETRY
                )
                self._note_write(key)
            except PreconditionFailed:  # Our own write also gets this error if it was retried after a lost reply.
                stored = blob.bucket.get_blob(blob.name, retry=_RETRY)
                return bool(stored and (stored.metadata or {}).get(_WRITER) == writer_id)
        return True

    def update(self, key: str, change: Callable[[bytes | None], bytes | None], cache_control: str) -> None:
        while True:
            blob = self._blob(key)
            blob.cache_control = cache_control
            # The generation is read first. If the content is newer than that, the write fails and is tried again.
            with self._explain_errors("read", key):
                stored = blob.bucket.get_blob(blob.name, retry=_RETRY)
            content = change(self.read(key))
            if content is None:
                return
            generation = stored.generation if stored else 0
            with self._explain_errors("write", key), suppress(PreconditionFailed), self._paced(key):
                blob.upload_from_string(
                    content, _content_type(key), if_generation_match=generation, checksum="crc32c", retry=_RETRY
                )
                return

    def replace(self, key: str, content: bytes) -> None:
        with self._explain_errors("write", key), self._paced(key):
            self._blob(key).upload_from_string(content, _content_type(key), checksum="crc32c", retry=_RETRY)

    def children(self, prefix: str) -> list[str]:
        with self._explain_errors("list", prefix):
            start = self._listing_prefix(prefix)
            listed = _client(self.access).list_blobs(self.bucket, prefix=start, delimiter="/", retry=_RETRY)
            # The prefixes are known only after all pages have been read.
            names = [blob.name for blob in listed] + list(listed.prefixes)
        return sorted({name.removeprefix(start).rstrip("/") for name in names} - {""})

    def sizes(self, prefix: str, starting: str = "") -> dict[str, int]:
        return {name: blob.size for name, blob in self._objects(prefix, starting).items()}

    def delete(self, prefix: str) -> None:
        def remove(blob: storage.Blob) -> None:
            with suppress(NotFound):
                blob.delete(retry=_RETRY)

        with self._explain_errors("delete", prefix):
            objects = self._objects(prefix)
            _in_parallel(remove, [blob for name, blob in objects.items() if "/" not in name])
            _in_parallel(remove, [blob for name, blob in objects.items() if "/" in name])
        cache.remove(self._cache_path(prefix))

    def copy(self, keys: Mapping[str, str]) -> None:
        def rewrite(new_key: str) -> None:
            source, target = self._blob(keys[new_key]), self._blob(new_key)
            token = target.rewrite(source, retry=_RETRY)[0]
            while token:
                token = target.rewrite(source, token, retry=_RETRY)[0]
            cache.link(self._cache_path(keys[new_key]), self._cache_path(new_key))

        with self._explain_errors("copy within", ""):
            _in_parallel(rewrite, keys)

    def fetch(self, prefix: str, starting: str = "", wanted: Callable[[str], object] | None = None) -> Path:
        """Download the objects that match `starting` and `wanted`. Other files may be outdated or absent."""
        folder = self._cache_path(prefix)
        before = {name for name in cache.files(folder) if name.startswith(starting)}
        objects = self._objects(prefix, starting)
        for name in before - objects.keys():
            cache.remove(folder / name)

        @_retry_if_corrupt
        def download(name: str) -> None:
            if not cache.has_checksum(folder / name, objects[name].crc32c):
                # Download the raw bytes. Otherwise a gzipped object would never match its checksum.
                with cache.atomic_write(folder / name) as path:
                    objects[name].download_to_filename(str(path), raw_download=True, checksum="crc32c", retry=_RETRY)

        with self._explain_errors("read", prefix):
            try:
                _in_parallel(download, filter(wanted, objects))
            except NotFound:
                raise cloud.Unavailable(f"{self.uri(prefix)} changed while it was being read. Try again.") from None
        return folder

    def fetch_objects(self, keys: Iterable[str], is_intact: Callable[[str, Path], bool]) -> dict[str, Path]:
        paths = {key: self._cache_path(key) for key in keys}

        @_retry_if_corrupt
        def download(key: str) -> None:
            cache.remove(paths[key])
            with suppress(NotFound), cache.atomic_write(paths[key]) as path:
                self._blob(key).download_to_filename(str(path), raw_download=True, checksum="crc32c", retry=_RETRY)

        for path in paths.values():
            cache.mark_as_used(path)
        with self._explain_errors("read", ""):
            _in_parallel(download, [key for key, path in paths.items() if not is_intact(key, path)])
        return paths

    @contextmanager
    def writing(self, prefix: str) -> Iterator[Path]:
        with cache.staging_folder(self._cache_path(prefix)) as folder:
            yield folder
            self.flush(prefix, folder)

    def flush(self, prefix: str, folder: Path) -> None:
        def upload(name: str) -> None:
            key = f"{prefix}/{name}"
            with self._paced(key):
                self._blob(key).upload_from_filename(
                    str(folder / name), _content_type(key), checksum="crc32c", retry=_RETRY
                )

        with self._explain_errors("write", prefix):
            _in_parallel(_retry_if_corrupt(upload), cache.files(folder))

    @contextmanager
    def _paced(self, key: str) -> Iterator[None]:
        """Wait until the object may be written again. Only the service knows of other processes' writes."""
        if last := _last_written.get(self.uri(key)):
            time.sleep(max(0, last + self.seconds_between_writes - time.monotonic()))
        yield
        self._note_write(key)

    def _note_write(self, key: str) -> None:
        if len(_last_written) > _MOST_WRITES_REMEMBERED:
            _last_written.clear()
        _last_written[self.uri(key)] = time.monotonic()

    def _objects(self, prefix: str, starting: str = "") -> dict[str, storage.Blob]:
        """List the objects, except for folder placeholders and names that would point outside the cache."""
        with self._explain_errors("list", prefix):
            start = self._listing_prefix(prefix)
            listed = _client(self.access).list_blobs(self.bucket, prefix=start + starting, retry=_RETRY)
            named = {blob.name.removeprefix(start): blob for blob in listed}
        return {name: blob for name, blob in named.items() if not {"", ".", ".."} & set(name.split("/"))}

    def _explain_errors(self, verb: str, key: str) -> AbstractContextManager[None]:
        return cloud.explained(f"{verb} {self.uri(key)}", "roles/storage.objectUser")

    def _blob(self, key: str) -> storage.Blob:
        return _client(self.access).bucket(self.bucket).blob(self._name(key))

    def _name(self, key: str) -> str:
        return "/".join([*checked(self.root).parts, *checked(key).parts])

    def _listing_prefix(self, prefix: str) -> str:
        return f"{self._name(prefix)}/".lstrip("/")

    def _cache_path(self, key: str) -> Path:
        return cache.folder() / self.bucket / self._name(key)


def _client(access: cloud.Access) -> storage.Client:
    return _cached_client(access, os.environ.get("STORAGE_EMULATOR_HOST"), os.getpid())


@lru_cache(maxsize=16)
def _cached_client(access: cloud.Access, emulator: str | None, process: int) -> storage.Client:
    """Create a client. `process` is in the cache key, because a fork must not share its parent's connections."""
    if emulator:
        return storage.Client.create_anonymous_client()
    return storage.Client(project=None, credentials=access.credentials())


def _content_type(key: str) -> str:
    """Return the content type, so that the Cloud console shows a report rather than downloading it."""
    types = {".html": "text/html; charset=utf-8", ".json": "application/json"}
    return types.get(Path(key).suffix, "application/octet-stream")


def _in_parallel(function: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(_PARALLEL_TRANSFERS) as threads:
        list(threads.map(function, items))
