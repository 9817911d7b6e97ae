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
from nighttrain.store.folders import SERVED
from nighttrain.vertex import service
from nighttrain.vertex.once import create_once, created_name
from nighttrain.vertex.request import as_label

log = logging.getLogger(__name__)

REGISTRY = "registry"
_RELEASE_LABEL = "nighttrain-release"
_UPLOAD_SECONDS = 3600
_TENSORFLOW_SERVING_PORT = 8501


def served_copy(release_key: str) -> str:
    """Return the folder in which a release's SavedModel is laid out for TensorFlow Serving."""
    return f"{SERVED}/{release_key.rpartition('/')[2]}"


@dataclass(frozen=True)
class Version:
    """What the Model Registry is told about a release."""

    number: int
    key: str
    description: str
    saved_model: str | None
    """The key of its SavedModel in the store."""


@dataclass(frozen=True)
class Registry:
    project: str
    region: str
    model_id: str
    alias: str
    serving_image: str | None
    is_tensorflow_serving: bool
    encryption_key: str | None
    access: Access

    @classmethod
    def of(cls, spec: Spec, access: Access) -> Self:
        settings, vertex = spec.push.vertex_registry, spec.train.vertex
        assert settings
        project = settings.project or (vertex and vertex.project)
        region = settings.region or (vertex and vertex.region)
        assert project
        assert region
        name = as_label(spec.name if spec.name[0].isalpha() else f"_{spec.name}")
        key = vertex.encryption_key if vertex and vertex.region == region else None
        return cls(
            project,
            region,
            settings.model or name,
            settings.alias,
            settings.serving_image,
            settings.is_tensorflow_serving,
            key,
            access,
        )

    @property
    def name(self) -> str:
        return f"{self._parent}/models/{self.model_id}"

    def add(self, store: Store, version: Version) -> str:
        """Upload the release as a model version unless it is there already, and return the version's name."""
        label = as_label(version.key.rpartition("/")[2])
        key = f"{REGISTRY}/{fingerprint(self.name, version.key)}"
        with service.asking(f"add release {version.number} to the Vertex AI model {self.name}"):
            if not self._versions_with_label(label):
                self._upload_once(store, key, version, label)
            first, *duplicates = self._versions_with_label(label)
            for duplicate in duplicates:  # These come from an upload whose reply was lost and which appeared late.
                self._models.delete_model_version(name=duplicate, **service.repeatable())
        return first

    def point_at(self, version_name: str) -> None:
        with service.asking(f"move the alias {self.alias} to {version_name}"):
            self._models.merge_version_aliases(name=version_name, version_aliases=[self.alias], **service.repeatable())

    def versions(self) -> list[Any]:
        """Return the model's versions, oldest first."""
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

    def _versions_with_label(self, label: str) -> list[str]:
        return [f"{self.name}@{m.version_id}" for m in self.versions() if m.labels.get(_RELEASE_LABEL) == label]

    def _upload_once(self, store: Store, key: str, version: Version, label: str) -> None:
        problem = None
        for attempt in count(max(1, len(store.children(key)))):
            attempt_key = f"{key}/attempt-{attempt:04d}"
            is_new = not created_name(store, attempt_key)
            name = create_once(
                store,
                attempt_key,
                lambda: next(iter(self._versions_with_label(label)), None),
                lambda: self._upload(store, version, label),
            )
            problem = self._wait_for_upload(name) if "/operations/" in name else None
            if self._versions_with_label(label):
                log.info("Release %d is a version of the Vertex AI model %s.", version.number, self.name)
                return
            if is_new:  # Only an earlier attempt is retried: it may have failed, or its version may have been deleted.
                break
        raise StageError(
            f"Release {version.number} is not among the versions of {self.name}. "
            f"{problem or 'The service gave no reason.'}"
        )

    def _upload(self, store: Store, version: Version, label: str) -> str:
        from google.api_core.exceptions import Conflict

        model: dict[str, Any] = {
            "display_name": self.model_id,
            "version_description": version.description,
            "version_aliases": [f"release-{version.number}"],
            "labels": {_RELEASE_LABEL: label},
            "encryption_spec": self.encryption_key and {"kms_key_name": self.encryption_key},
        }
        # The service accepts a model's files only together with a serving image.
        if self.serving_image and version.saved_model:
            model |= self._files_and_container(store, version.key, version.saved_model)
        request = {"parent": self._parent, "model": model}
        if not self.versions():
            with suppress(Conflict):  # Another release has created the model in the meantime.
                return self._start_upload(request | {"model_id": self.model_id})
        return self._start_upload(request | {"parent_model": self.name})

    def _files_and_container(self, store: Store, release: str, saved_model: str) -> dict[str, Any]:
        """Any other image must follow Vertex AI's defaults. A version's container cannot be changed later."""
        container: dict[str, Any] = {"image_uri": self.serving_image}
        if not self.is_tensorflow_serving:
            return {"artifact_uri": store.uri(saved_model), "container_spec": container}
        # TensorFlow Serving loads only a numbered folder.
        folder, route = served_copy(release), f"/v1/models/{self.model_id}"
        store.copy({f"{folder}/1/{name}": f"{saved_model}/{name}" for name in store.sizes(saved_model)})
        container |= {
            "args": [f"--model_name={self.model_id}", "--model_base_path=$(AIP_STORAGE_URI)"],
            "ports": [{"container_port": _TENSORFLOW_SERVING_PORT}],
            "health_route": route,
            "predict_route": f"{route}:predict",
        }
        return {"artifact_uri": store.uri(folder), "container_spec": container}

    def _start_upload(self, request: dict[str, Any]) -> str:
        return self._models.upload_model(request, timeout=service.TIMEOUT_SECONDS).operation.name

    def _wait_for_upload(self, operation: str) -> str | None:
        """Wait for an upload to end, and return its error message, or None if it has none."""
        from google.api_core.exceptions import NotFound

        deadline, pause = time.monotonic() + _UPLOAD_SECONDS, 0.2
        with suppress(NotFound):  # Old operations are forgotten.
            while True:
                found = service.operation(operation, self.region, self.access)
                if found.get("done"):
                    break
                if time.monotonic() > deadline:
                    raise StageError(
                        f"The upload {operation} did not finish within an hour. A retry waits for it again."
                    )
                pause = min(2 * pause, 15)
                time.sleep(pause)
            return found.get("error", {}).get("message")
        return None
