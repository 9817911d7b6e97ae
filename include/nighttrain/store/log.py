"""An append-only log of numbered, immutable documents, which is safe with any number of writers.

    <folder>/000001.json   one item, created only if that number is free
    <folder>/summary.json  a copy of the first N items

The summary saves a reader from fetching every item, which costs one request each in a bucket. Every summary is a
prefix of the same log, whichever writer stored it, so it needs no lock. A log without a summary is only slower.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from pydantic import SerializeAsAny

from nighttrain.errors import NighttrainError
from nighttrain.store.artifacts import fingerprint
from nighttrain.store.base import Store
from nighttrain.store.documents import Damaged, Document

D = TypeVar("D", bound=Document)

SUMMARISED_EVERY = 8
_SUMMARY = "summary.json"


class _Summary(Document, Generic[D]):
    items: list[SerializeAsAny[D]]
    checksum: str | None = None
    """A digest of the items as they are stored. Earlier versions of Nighttrain wrote none."""


@dataclass(frozen=True)
class Log(Generic[D]):
    """A snapshot of the log at the time it was read."""

    store: Store
    folder: str
    items: tuple[D, ...]
    summarised: int

    @classmethod
    def read(cls, store: Store, folder: str, kind: type[D], placeholder: D | None = None) -> Self:
        """Read the log. A missing or damaged item raises `Damaged`, unless `placeholder` can replace it."""
        names = store.children(folder)
        stored = item_numbers(names)
        copies = _summarised_items(store, folder, kind) if _SUMMARY in names else []

        def item(number: int) -> D:
            if number <= len(copies) and number in stored:
                return copies[number - 1]
            try:
                return kind.read(store, f"{folder}/{item_name(number)}")
            except Damaged:
                if placeholder is None:
                    raise
                return placeholder

        # Read by number, so that an item that was removed by hand is noticed rather than skipped.
        count = max([len(copies), *stored])
        return cls(store, folder, tuple(item(number) for number in range(1, count + 1)), len(copies))

    def append(self, item: D) -> bool:
        """Append the item. Return False if another writer has appended since the log was read."""
        items = [*self.items, item]
        if not self.store.create(f"{self.folder}/{item_name(len(items))}", item.to_bytes()):
            return False
        if len(items) - self.summarised >= SUMMARISED_EVERY:
            with suppress(OSError, NighttrainError):  # The item is stored, and the next writer retries the summary.
                summary = _Summary[Document](items=items)
                summary = summary.model_copy(update={"checksum": _checksum_of_items(summary.to_bytes())})
                self.store.replace(f"{self.folder}/{_SUMMARY}", summary.to_bytes())
        return True


def _summarised_items(store: Store, folder: str, kind: type[D]) -> list[D]:
    """Return the items in the log's summary, or none if the summary is damaged."""
    key = f"{folder}/{_SUMMARY}"
    content = store.read(key) or b""
    try:
        summary = _Summary[kind].parse(content, store.uri(key))  # type: ignore[valid-type]
    except Damaged:
        return []
    return summary.items if summary.checksum in (None, _checksum_of_items(content)) else []


def _checksum_of_items(summary: bytes) -> str:
    return fingerprint(json.loads(summary)["items"])


def item_numbers(names: Iterable[str]) -> set[int]:
    """Return the numbers of the log items among the names in a folder."""
    return {int(name.removesuffix(".json")) for name in names if re.fullmatch(r"[0-9]{6,}\.json", name)}


def item_name(number: int) -> str:
    return f"{number:06d}.json"
