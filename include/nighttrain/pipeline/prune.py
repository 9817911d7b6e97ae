"""Deleting everything from the store that no kept release and no unfinished run needs."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nighttrain.errors import counted
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.pipeline.nights import nights
from nighttrain.pipeline.outcome import outcome_of
from nighttrain.pipeline.record import RunRecord, all_records, readable_record
from nighttrain.releases.event_log import LOG, Event
from nighttrain.releases.history import History
from nighttrain.releases.publishing import site_of
from nighttrain.releases.publishing.rollout import rollouts
from nighttrain.releases.publishing.serving import prune_served
from nighttrain.releases.publishing.site import prune_site
from nighttrain.reports.pages import short_page
from nighttrain.spec import Spec
from nighttrain.stages.registry import STAGES, find_stage
from nighttrain.store import Store, open_folder
from nighttrain.store.artifacts import DamagedArtifact, find_summary, open_artifact
from nighttrain.store.folders import JOBS
from nighttrain.store.run_keys import EXPERIMENTS, RUNS, run_key
from nighttrain.tasks.signature import ModelSummary
from nighttrain.vertex import jobs
from nighttrain.vertex.registry import served_copy

LIVE_FOR = timedelta(days=14)
_ERRORS = ("failed", "stopped")


@dataclass(frozen=True)
class Pruned:
    releases: list[int]
    folders: list[str]
    bytes: int
    is_dry_run: bool

    def __str__(self) -> str:
        releases = ", ".join(map(str, self.releases)) or "none"
        return (
            f"{'Would remove' if self.is_dry_run else 'Removed'} {counted(len(self.folders), 'unused folder')} of "
            f"{self.bytes / 1e6:,.1f} MB from the store. Pruned releases: {releases}."
        )


def prune_pipeline(
    spec: Spec, store: Store, keep: int, dry_run: bool, user: str, live_for: timedelta = LIVE_FOR
) -> Pruned:
    """Prune the store and the site. A spec with a `prune` section also gives up old reports and served folders."""
    pruned = prune(store, keep, dry_run, user, live_for)
    if dry_run:
        return pruned
    if site := site_of(spec, store):
        prune_site(store, spec.name, site)
    if spec.prune:
        _shorten_old_runs(store, spec.name, spec.prune.reports)
    if spec.prune and spec.push.serving_dir:
        prune_served(open_folder(spec.locate(spec.push.serving_dir), store.access), keep)
    return pruned


def prune(store: Store, keep: int, dry_run: bool, user: str, live_for: timedelta = LIVE_FOR) -> Pruned:
    """Delete what is no longer needed. An unfinished run that has been idle for `live_for` counts as abandoned.

    An experiment keeps its model for `live_for` too, unless a later one has taken its name.
    """
    while True:
        # List the folders first, so that nothing that a run adds from now on can be deleted.
        places = dict.fromkeys(folder for stage in STAGES for folder in stage.folders)
        stored = [f"{place}/{name}" for place in places for name in store.children(place)]
        records, experiments = all_records(store), all_records(store, EXPERIMENTS)
        history = History.read(store)
        recent = [r for r in (*records, *experiments) if datetime.now(UTC) - r.last_active < live_for]
        last = max(records, key=lambda record: record.last_active, default=None)
        live = [record for record in recent if _may_go_on(record, is_last=record is last)]
        kept = _kept_releases(history, keep, live)
        dropped = [
            release.version for release in history.releases if release.version not in kept and not release.pruned
        ]
        if dry_run or not dropped or history.append(Event(by=user, pruned=dropped)):
            break

    trained = [record for record in records if "train" in record.stages][-1:]  # The next night reuses this run's work.
    tried = {record.experiment: record for record in recent if record.experiment}.values()
    keys = [key for record in filter(None, (*live, last, *trained, *tried)) for key in _keys_made_by(record)]
    keys += _keys_of_the_current_release(history, records)
    used = {LOG} | _folders_of_releases(history, kept) | _folders_of_artifacts(store, keys)
    if store.children(JOBS):  # Without its markers, a job that is still running could be neither found nor cancelled.
        owners = [owner for record in recent for owner in record.job_owners(store)]
        used |= {folder for owner in owners for folder in jobs.folders_of(store, owner)}
    busy = tuple(f"{place}/" for record in live for place in _busy_folders(record))
    gone = {history.releases[version - 1].entry.key for version in dropped}
    folders = [
        key for key in stored if key not in used and (key in gone or not key.startswith(busy)) and "/." not in key
    ]
    size = sum(sum(store.sizes(key).values()) for key in folders)
    if not dry_run:
        for key in folders:
            store.delete(key)
    return Pruned(dropped, folders, size, dry_run)


def _may_go_on(record: RunRecord, is_last: bool) -> bool:
    """The last run is likely to be tried again after an error, and then carries on from its checkpoint."""
    outcome = outcome_of(record)
    return not record.reported or outcome == "pending" or (is_last and outcome in _ERRORS)


def _keys_made_by(record: RunRecord) -> list[str]:
    return [*(result.key for result in record.results.values() if result.key), *record.built_ahead]


def _keys_of_the_current_release(history: History, records: list[RunRecord]) -> list[str]:
    """Return what the release was made from, and the artifacts that keep its actions from running a second time."""
    if not (current := history.current):
        return []
    of_its_run = [key for record in records if record.run_id == current.entry.run_id for key in _keys_made_by(record)]
    return [*current.manifest.lineage.artifacts.values(), *of_its_run]


def _shorten_old_runs(store: Store, pipeline: str, keep: int) -> None:
    """Replace each old report by a few lines, so that links to it still work, and shorten the run's record."""
    of_releases = {release.entry.run_id for release in History.read(store).releases if not release.pruned}
    sizes = {f"{RUNS}/{name}": size for name, size in store.sizes(RUNS).items()}
    for night in nights(store)[:-keep]:
        page = short_page(pipeline, night).encode(errors="backslashreplace")
        if sizes.get(night.link, 0) <= len(page) or night.run_id in of_releases or night.outcome == "pending":
            continue
        record = readable_record(store, run_key(night.run_id))
        if record and record.reported:  # Otherwise it has been cleared in Airflow, and is running again.
            record.save_shortened(store)
        store.replace(night.link, page)


def _folders_of_releases(history: History, versions: set[int]) -> set[str]:
    """Return the folders of those releases, and of the TensorBoard logs of their training."""
    folders = set()
    for version in versions:
        release = history.releases[version - 1]
        folders |= {release.entry.key, served_copy(release.entry.key)}
        if release.has_intact_manifest:
            folders |= _folder_of_logs(release.manifest.model)
    return folders


def _folders_of_artifacts(store: Store, keys: list[str]) -> set[str]:
    """Return the folders of those artifacts, and of the records and TensorBoard logs that they refer to."""
    folders, parts = set(), []
    for key in keys:
        if key.startswith("artifacts/ingest/"):
            parts += _parts_of_examples(store, key)
        if key.startswith("artifacts/train/") and (model := find_summary(store, key, ModelSummary)):
            folders |= _folder_of_logs(model)
    return folders | {key.rpartition("/")[0] for key in (*keys, *parts) if key.startswith("artifacts/")}


def _folder_of_logs(model: ModelSummary) -> set[str]:
    """Return the folder of the model's TensorBoard logs, or nothing for a model that was adopted."""
    return {model.tensorboard.removesuffix("/logs")} if model.tensorboard else set()


def _parts_of_examples(store: Store, key: str) -> list[str]:
    """Return the keys of the artifacts that hold an ingest artifact's records, or that the next night can reuse."""
    try:
        examples = open_artifact(store, key, ExamplesSummary)
    except DamagedArtifact:
        return []
    return [*examples.summary.made_from, *examples.referred_artifacts]


def _kept_releases(history: History, keep: int, live: list[RunRecord]) -> set[int]:
    stored = [release for release in history.releases if not release.pruned]
    baselines = {record.baseline.version for record in live if record.baseline}
    needed = [*history.standing[-2:], *(release for release in stored if release.version in baselines)]
    newest = stored[max(0, len(stored) - keep) :]
    # A rollback can make any of the newest the baseline, and its anchor counts again from then on.
    possible_baselines = [*needed, *(release for release in newest if not release.withdrawn)]
    # A damaged manifest stops the pruning only if it is the current release's, whose anchor the next night needs.
    readable = [release for release in possible_baselines if release == history.current or release.has_intact_manifest]
    anchors = filter(None, map(history.anchor, readable))
    published = [release for each in rollouts(history).values() for release in (each.stable, each.next) if release]
    return {release.version for release in (*newest, *needed, *anchors, *published)}


def _busy_folders(record: RunRecord) -> list[str]:
    """Return the folders that an unfinished run may be writing to. Nothing in them can be known to be unused."""
    done = [
        name for name, stage in record.stages.items() if stage.status == "done" and stage.result.outcome not in _ERRORS
    ]
    unfinished = [stage for stage in STAGES if stage.name in record.order and stage.name not in done]
    side_stages = [stage for stage in unfinished if stage.beside]
    next_stage = next((stage for stage in unfinished if not stage.beside), find_stage("push"))
    return [folder for stage in (next_stage, *side_stages) for folder in stage.folders]
