"""The JSON files that Nighttrain stores. Each carries its format version, so that later versions can open it."""

import json
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from nighttrain.errors import NighttrainError
from nighttrain.store.base import Store

FORMAT_VERSION = 1


class Record(BaseModel):
    """An immutable part of a document."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Document(Record):
    format_version: int = FORMAT_VERSION

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def find(cls, store: Store, key: str) -> Self | None:
        content = store.read(key)
        return None if content is None else cls.parse(content, store.uri(key))

    @classmethod
    def parse(cls, content: bytes, uri: str) -> Self:
        try:
            fields = json.loads(content)
            if (version := fields["format_version"]) > FORMAT_VERSION:
                raise NighttrainError(
                    f"{uri} has format version {version}, and this Nighttrain reads up to "
                    f"{FORMAT_VERSION}. Upgrade Nighttrain."
                )
            return cls.model_validate(fields)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise Damaged(f"{uri} is damaged. Restore it from a backup.") from error

    @classmethod
    def read(cls, store: Store, key: str) -> Self:
        document = cls.find(store, key)
        if document is None:
            raise Damaged(f"{store.uri(key)} is missing from the store. Restore it from a backup.")
        return document


class Damaged(NighttrainError):
    """A stored file has been changed or removed by something other than Nighttrain."""
