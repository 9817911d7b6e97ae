"""The Model Registry: one model for a pipeline, and one version of it for each release."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from nighttrain.cloud import Access
from nighttrain.errors import StageError
from nighttrain.spec import Spec
from nighttrain.store import Store, fingerprint
from nighttrain.vertex import service
from nighttrain.vertex.once import made, once
from nighttrain.vertex.request import as_label

log = logging.getLogger(__name__)

REGISTRY = "registry"
_RELEASE_LABEL = "nighttrain-release"
_UPLOAD_SECONDS = 3600


@dataclass(frozen=True)
class Version:
    """A release, as the registry is told of it."""

    number: int
    key: str
    description: str
    saved_model: str | None


@dataclass(frozen=True)
class Registry:
    project: str
    region: str
    model_id: str
    alias: str
    serving_image: str | None
    encryption_key: str | None
    access: Access

    @classmethod
    def of(cls, spec: Spec, access: Access) -> Self:
        own, vertex = spec.push.vertex_registry, spec.train.vertex
        assert own
        project, region = own.project or (vertex and vertex.project), own.region or (vertex and vertex.region)
        assert project
        assert region
        name = as_label(spec.name if spec.name[0].isalpha() else f"_{spec.name}")
        key = vertex.encryption_key if vertex and vertex.region == region else None
        return cls(project, region, own.model or name, own.alias, own.serving_image, key, access)

    @property
    def name(self) -> str:
        return f"{self._parent}/models/{self.model_id}"

    def add(self, store: Store, version: Version) -> str:
        """The name of the release's version, which is uploaded unless it is there."""
        label, key = as_label(version.key.rpartition("/")[2]), f"{REGISTRY}/{fingerprint(self.name, version.key)}"
        with service.asking(f"add release {version.number} to the Vertex AI model {self.name}"):
            if not self._versions(label):
                self._upload_once(store, key, version, label)
            first, *twins = self._versions(label)
            for twin in twins:  # From an upload whose reply was lost, and which took long to show.
                self._models.delete_model_version(name=twin, **service.repeatable())
        return first

    def point_at(self, version_name: str) -> None:
        with service.asking(f"move the alias {self.alias} to {version_name}"):
            self._models.merge_version_aliases(name=version_name, version_aliases=[self.alias], **service.repeatable())

    def versions(self) -> list[Any]:
        """Oldest first."""
        from google.api_core.exceptions import NotFound

        try:
            found = list(self._models.list_model_versions(name=self.name, **service.repeatable()))
        except NotFound:
            return []
        return sorted(found, key=lambda model: int(model.version_id))

    @property
    def _parent(self) -> str:
        return f"projects/{self.project}/locations/{self.region}"

    @property
    def _models(self) -> Any:
        return service.client("Model", self.region, self.access)

    def _versions(self, label: str) -> list[str]:
        return [f"{self.name}@{m.version_id}" for m in self.versions() if m.labels.get(_RELEASE_LABEL) == label]

    def _upload_once(self, store: Store, key: str, version: Version, label: str) -> None:
        problem = None
        for attempt in count(max(1, len(store.children(key)))):
            is_new = not made(store, attempt_key := f"{key}/attempt-{attempt:04d}")
            name = once(
                store,
                attempt_key,
                lambda: next(iter(self._versions(label)), None),
                lambda: self._upload(version, label),
            )
            problem = self._outcome(name) if "/operations/" in name else None
            if self._versions(label):
                log.info("Release %d is a version of the Vertex AI model %s.", version.number, self.name)
                return
            if is_new:  # An older upload may have failed, or its version been deleted since.
                break
        raise StageError(
            f"Release {version.number} is not among the versions of {self.name}. "
            f"{problem or 'The service gave no reason.'}"
        )

    def _upload(self, version: Version, label: str) -> str:
        from google.api_core.exceptions import Conflict

        model: dict[str, Any] = {
            "display_name": self.model_id,
            "version_description": version.description,
            "version_aliases": [f"release-{version.number}"],
            "labels": {_RELEASE_LABEL: label},
            "encryption_spec": self.encryption_key and {"kms_key_name": self.encryption_key},
        }
        if self.serving_image and version.saved_model:  # The service takes a model's files only with what serves them.
            model |= {"artifact_uri": version.saved_model, "container_spec": {"image_uri": self.serving_image}}
        request = {"parent": self._parent, "model": model}
        if not self.versions():
            with suppress(Conflict):  # Another release has made the model meanwhile.
                return self._start_upload(request | {"model_id": self.model_id})
        return self._start_upload(request | {"parent_model": self.name})

    def _start_upload(self, request: dict[str, Any]) -> str:
        return self._models.upload_model(request, timeout=service.TIMEOUT_SECONDS).operation.name

    def _outcome(self, operation: str) -> str | None:
        """What went wrong with an upload, once it has ended."""
        from google.api_core.exceptions import NotFound

        deadline, pause = time.monotonic() + _UPLOAD_SECONDS, 0.2
        with suppress(NotFound):  # Old operations are forgotten.
            while not (found := self._models.get_operation({"name": operation}, **service.repeatable())).done:
                if time.monotonic() > deadline:
                    raise StageError(f"The upload {operation} has not ended in an hour. The next try waits again.")
                time.sleep(pause := min(2 * pause, 15))
            return found.error.message or None
        return None
