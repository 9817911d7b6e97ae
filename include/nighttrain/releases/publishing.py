"""Bringing what other systems read in line with the current release."""

from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.releases.serving import serve_current
from nighttrain.spec import Spec
from nighttrain.store import Store
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.vertex.registry import Registry, Version


def publish(spec: Spec, store: Store, made: Release | None = None) -> None:
    """It may be repeated at will. `made` is registered even if another release has followed it already."""
    if spec.push.serving_dir:
        serve_current(store, spec.locate(spec.push.serving_dir))
    if spec.push.vertex_registry:
        registry, aliased = Registry.of(spec, store.access), None
        if made:
            registry.add(store, _version(made, registry))
        # An alias cannot be moved on a condition, so whoever moves it looks again afterwards.
        while (current := History.read(store).current) and current.version != aliased:
            registry.point_at(registry.add(store, _version(current, registry)))
            aliased = current.version


def _version(release: Release, registry: Registry) -> Version:
    if registry.serving_image:  # Only then is the registry given the release's files.
        release.verify()
    manifest = release.manifest
    about = f"Release {release.version}: {manifest.score}, and {manifest.data_described}. {release.uri()}"
    return Version(
        release.version, release.entry.key, about, release.uri(SAVED_MODEL) if release.has_saved_model else None
    )
