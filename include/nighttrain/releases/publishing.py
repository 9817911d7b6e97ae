"""Keeping the serving folder and the Model Registry in step with the current release."""

from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.releases.serving import serve_current
from nighttrain.spec import Spec
from nighttrain.store import Store
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.vertex.registry import Registry, Version


def publish(spec: Spec, store: Store, made: Release | None = None) -> None:
    """Update the serving folder and the Model Registry. This is safe to repeat.

    The release `made` is registered even if a newer release has already replaced it.
    """
    if spec.push.serving_dir:
        serve_current(store, spec.locate(spec.push.serving_dir))
    if spec.push.vertex_registry:
        registry, aliased = Registry.of(spec, store.access), None
        if made:
            registry.add(store, _version(made, registry))
        # The registry has no conditional update of an alias, so check the current release again after moving it.
        while (current := History.read(store).current) and current.version != aliased:
            registry.point_at(registry.add(store, _version(current, registry)))
            aliased = current.version


def _version(release: Release, registry: Registry) -> Version:
    if registry.serving_image:  # Only then is the registry given the release's files.
        release.verify()
    manifest = release.manifest
    description = f"Release {release.version}: {manifest.score}, and {manifest.data_described}. {release.uri()}"
    return Version(
        release.version, release.entry.key, description, release.uri(SAVED_MODEL) if release.has_saved_model else None
    )
