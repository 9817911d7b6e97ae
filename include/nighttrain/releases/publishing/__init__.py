"""Keeping the site, the serving folder and the Model Registry in step with the releases."""

from datetime import date

from nighttrain.errors import SpecError
from nighttrain.releases.event_log import RolloutStep
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import describe_rollout, first_step, move_by_hand, rollouts, take_steps
from nighttrain.releases.publishing.serving import serve_current
from nighttrain.releases.publishing.site import update_site
from nighttrain.releases.publishing.try_page import update_try_page
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.store import Store, open_folder
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.vertex.registry import Registry, Version


def site_of(spec: Spec, store: Store) -> Store | None:
    """Open the pipeline's site, if it publishes one."""
    return open_folder(spec.locate(spec.push.publish.to), store.access) if spec.push.publish else None


def refresh_site(spec: Spec, store: Store) -> None:
    if site := site_of(spec, store):
        update_site(store, spec.name, site)
        if spec.push.publish and spec.push.publish.try_page:
            update_try_page(store, spec.name, site, spec.push.publish.litert_js)


def roll_out(spec: Spec, store: Store, percent: int, version: int | None, user: str, reason: str = "") -> str:
    """Move a rollout by hand, and return a sentence that says which devices now get the release."""
    if not spec.push.publish:
        raise SpecError(f"{spec.file.name} has no push.publish, so there is no rollout to move.")
    refresh_site(spec, store)  # This finishes a command that was killed, and finds a site that cannot be written.
    release = move_by_hand(store, percent, version, user, reason)
    refresh_site(spec, store)
    return describe_rollout(History.read(store), release)


def publish(spec: Spec, store: Store, made: Release | None = None, data_date: date | None = None) -> None:
    """Update the site, the serving folder and the Model Registry. This is safe to repeat.

    The release `made` is registered even if a newer release has already replaced it. A rollout begins only if the
    caller has a `data_date`, so a rollback begins none.
    """
    if data_date and (settings := spec.push.publish):

        def first_steps(history: History) -> list[RolloutStep]:
            return [
                step for state in rollouts(history).values() for step in first_step(state, settings.rollout, data_date)
            ]

        take_steps(store, first_steps)
    refresh_site(spec, store)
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
    key = release.entry.key
    return Version(release.version, key, description, f"{key}/{SAVED_MODEL}" if release.has_saved_model else None)
