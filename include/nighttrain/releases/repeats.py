"""Recognising a run that has no new data compared with an earlier release.

When a data feed stops, the window keeps sliding. Each night would then train on fewer of the same rows, and release a
model that only looks fresh.
"""

from collections.abc import Sequence
from datetime import date

from nighttrain.ingest.examples import ExamplesArtifact, GroupedFile, Origin
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.tasks.signature import GRAPH_REVISION
from nighttrain.user_code import all_functions, source_digest

_WITHOUT_EFFECT_ON_A_RELEASE = {"schedule", "start_date", "monitor", "score", "report", "airflow", "cloud"}


def release_with_the_same_inputs(
    spec: Spec, examples: ExamplesArtifact, data_date: date, history: History
) -> Release | None:
    """Return the release that already had all of this run's data and the same settings, if there is one.

    Only the current release and those withdrawn after it count. A run with exactly the same rows gets None, because it
    reuses every stage and arrives at that release anyway.
    """
    current = history.current
    for release in history.releases[current.version - 1 :] if current else ():
        if release.pruned or not release.has_intact_manifest or release.entry.data_date >= data_date:
            continue
        manifest = release.manifest
        if manifest.lineage.artifacts.get("ingest") == examples.key:
            return None
        same_data = _has_no_new_data(manifest.lineage.sources, examples.summary.origins, window(spec, data_date).first)
        if same_data and manifest.newest_row and _has_the_same_settings(release, spec):
            return release
    return None


def _has_no_new_data(earlier: Sequence[Origin], current_sources: Sequence[Origin], first_day: date) -> bool:
    """Return whether this run's sources are exactly the earlier sources that are still in the window, unchanged."""

    def identities(origins: Sequence[Origin]) -> set[tuple[object, ...]]:
        found: set[tuple[object, ...]] = set()
        for origin in origins:
            files: Sequence[GroupedFile | Origin] = origin.files or (origin,)
            still_in_the_window = [file for file in files if (file.last_day or first_day) >= first_day]
            found.update((file.name, file.digest, origin.linked_digest, file.last_day) for file in still_in_the_window)
        return found

    return identities(earlier) == identities(current_sources)


def _has_the_same_settings(release: Release, spec: Spec) -> bool:
    lineage = release.manifest.lineage
    changed_sections = {key.partition(".")[0] for key in lineage.changed_settings(spec)}
    return (
        changed_sections <= _WITHOUT_EFFECT_ON_A_RELEASE
        and set(lineage.code) == set(source_digest(spec.file, all_functions(spec)))
        and release.manifest.model.graph_revision == GRAPH_REVISION
    )
