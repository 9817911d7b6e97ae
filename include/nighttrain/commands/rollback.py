"""Rolling back, with all that follows from it: the site, the serving folder, the registry and the stored pages."""

from nighttrain.errors import NighttrainError, StageError
from nighttrain.pipeline.nights import nights
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.publishing import publish
from nighttrain.releases.publishing.rollout import describe_devices
from nighttrain.reports.pages import with_withdrawal, withdrawn_runs
from nighttrain.spec import Spec
from nighttrain.stages.report import write_history
from nighttrain.store import Store


def rollback(spec: Spec, store: Store, to: int | None, user: str, reason: str = "") -> str:
    """Make an earlier release current, and return a sentence that says so. With `to`, it is safe to repeat."""
    release, withdrawn = roll_back(store, to, user, reason)
    done = f"Release {release.version} is current. Withdrawn: {', '.join(map(str, withdrawn)) or 'none'}."
    try:
        publish(spec, store)
    except (NighttrainError, OSError) as error:
        kind = type(error) if isinstance(error, NighttrainError) else StageError
        raise kind(
            f"{done} But what `push` names was not updated: {error}\nTo finish, roll back with --to {release.version}."
        ) from None
    finally:
        _update_pages(store, spec.name)
    return f"{done} {describe_devices(History.read(store))}" if spec.push.publish else done


def _update_pages(store: Store, pipeline: str) -> None:
    history, runs = History.read(store), nights(store)
    withdrawn = withdrawn_runs(runs, history)
    for night in runs:
        if night.run_id in withdrawn and (stored := store.read(night.link)):
            page = with_withdrawal(stored.decode(errors="replace"), withdrawn[night.run_id]).encode()
            if page != stored:
                store.replace(night.link, page)
    write_history(store, pipeline, runs, history)
