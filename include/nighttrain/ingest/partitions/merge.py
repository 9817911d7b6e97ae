"""Merging a run's partitions into its examples, after checking that enough of the rows are usable."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from nighttrain.errors import DataError, counted, quote
from nighttrain.features.registry import any_bulky
from nighttrain.features.schema import fold
from nighttrain.features.statistics import Statistics, merge
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, GroupedFile, Origin, Preparation
from nighttrain.ingest.inference.schema import Plan
from nighttrain.ingest.ingestion import REVISION, Ingestion, ProfiledSelection
from nighttrain.ingest.partitions.writer import RECENT_DAYS, SKIPPED, Partition, Skipped
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.selected import SelectedSource
from nighttrain.ingest.splits import SPLITS
from nighttrain.store import Artifact, Document, Draft, build_artifact
from nighttrain.user_code import code_digest

_ALWAYS_TOLERATED_ROWS = 3
_INDEX = "records.json"
_MOST_COPIED_FILES = 180
"""Scripts look for the records in the stage's own folder. They get them there as long as that costs little."""

Parts = Sequence[tuple[SelectedSource, Artifact[Partition]]]


class RecordsIndex(Document):
    """It tells other programs where the records are. Each path starts at the pipeline's folder in the store."""

    train: list[str]
    validation: list[str]
    test: list[str]


def build_examples(ingestion: Ingestion) -> ExamplesArtifact:
    settings, store = ingestion.settings, ingestion.store
    assert store
    plan, profiled = ingestion.plan()
    selection = [selected for selected, _ in profiled]
    parts = list(zip(selection, ingestion.partitions(plan, profiled), strict=True))
    warnings = [
        *_reader_warnings(profiled),
        *plan.warnings,
        *_check_skipped(settings, parts),
        *_check_keys(settings, parts),
    ]
    warnings += _check_remarks(settings, parts)
    _check_splits(settings, parts)

    def assemble(draft: Draft) -> ExamplesSummary:
        with (draft.folder / SKIPPED).open("wb") as skipped:
            for number, (_, part) in enumerate(parts):
                if part.files[SKIPPED].size:
                    with part.paths([SKIPPED])[0].open("rb") as lines:
                        shutil.copyfileobj(lines, skipped)
                for name in part.files:
                    if "/" in name:  # A shard such as train/00000.tfrecord gets its source's number as a prefix.
                        draft.refer_to(part, name, name.replace("/", f"/{number:05d}-"))
        if len(draft.references) <= _MOST_COPIED_FILES and not any_bulky(plan.schema.columns):
            draft.copy_references()
        (draft.folder / _INDEX).write_bytes(_index(draft).to_bytes())
        return _summary(settings, plan, parts, warnings).model_copy(update={"made_from": ingestion.used})

    inputs = [REVISION, [(part.fingerprint, selected.is_test_source) for selected, part in parts], warnings]
    return build_artifact(store, "ingest", inputs, ExamplesSummary, assemble)


def _index(draft: Draft) -> RecordsIndex:
    keys: dict[str, list[str]] = {split: [] for split in SPLITS}
    for name, key in sorted(draft.references.items()):
        if name.endswith(".tfrecord"):
            keys[name.partition("/")[0]].append(key)
    return RecordsIndex.model_validate(keys)


def _summary(settings: IngestSettings, plan: Plan, parts: Parts, warnings: list[str]) -> ExamplesSummary:
    in_window = [(selected, part.summary) for selected, part in parts if not selected.is_test_source]
    by_day: dict[date, list[Statistics]] = defaultdict(list)
    for _, partition in in_window:
        for day, statistics in partition.recent.items():
            by_day[day].append(statistics)
    recent = [day for day in sorted(by_day) if max(by_day) - day < timedelta(RECENT_DAYS)]
    older = [part for day in sorted(set(by_day) - set(recent)) for part in by_day[day]]
    classes: Counter[str] = Counter()
    for _, part in parts:
        classes.update(part.summary.classes)
    return ExamplesSummary(
        columns=plan.schema,
        rows=_row_counts(parts),
        origins=[_origin(selected, part.summary) for selected, part in parts],
        split_key=settings.data.split.key and fold(settings.data.split.key),
        spellings=plan.spellings,
        classes=classes,
        train=merge([part.summary.train for _, part in parts]),
        recent={day: merge(by_day[day]) for day in recent},
        older=merge([*older, *(partition.older for _, partition in in_window)]),
        undated={} if by_day else {selected.digest: partition.older for selected, partition in in_window},
        warnings=warnings,
        preparation=_preparation(settings, plan),
    )


def _preparation(settings: IngestSettings, plan: Plan) -> Preparation | None:
    function = settings.data.prepare
    if not function:
        return None
    derived = {fold(name) for _, profile in plan.profiled for name in profile.derived}
    return Preparation(
        function=function,
        code=code_digest(settings.file, {"data.prepare": function}),
        raw_columns=list(plan.raw_columns),
        derived=[column.name for column in plan.schema.columns if fold(column.name) in derived],
    )


def _origin(selected: SelectedSource, partition: Partition) -> Origin:
    return Origin(
        name=selected.source.name,
        digest=selected.digest,
        linked_digest=partition.linked_digest,
        first_day=min(selected.days, default=None),
        last_day=max(selected.days, default=None),
        rows=sum(partition.rows.values()),
        skipped=partition.skipped.count,
        files=[
            GroupedFile(name=file.source.name, digest=file.digest, last_day=max(file.days, default=None))
            for file in selected.members
            if file.day_filter
        ]
        or None,
    )


def _row_counts(parts: Parts) -> dict[str, int]:
    rows = {split: sum(part.summary.rows[split] for _, part in parts) for split in SPLITS}
    return rows | {"skipped": sum(part.summary.skipped.count for _, part in parts)}


def _reader_warnings(profiled: ProfiledSelection) -> list[str]:
    """Return the readers' notes as warnings. A note that many files share is reported once."""
    sources = defaultdict(list)
    for selected, profile in profiled:
        for note in profile.notes:
            sources[note].append(selected.source.name)
    warnings = []
    for note, names in sources.items():
        others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        warnings.append(f"{names[-1]}{others}: {note}")
    return warnings


def _check_skipped(settings: IngestSettings, parts: Parts) -> list[str]:
    """Raise if too many rows were skipped, and otherwise return warnings about the first few.

    The newest day must also meet the limit on its own, so that the days before it cannot hide a bad day.
    """
    rows = _row_counts(parts)
    excused = sum(selected.excused_undated_rows + part.summary.refused for selected, part in parts)
    skips = [(part, part.summary.skipped) for _, part in parts]
    _check_share(settings, "", skips, sum(rows[split] for split in SPLITS), excused)
    if newest := max((day for selected, _ in parts for day in selected.days), default=None):
        tonight = [part for selected, part in parts if newest in selected.days]
        used = sum(part.summary.recent.get(newest, Statistics()).rows for part in tonight)
        _check_share(settings, f" of {newest}", [(part, part.summary.skipped_on_last_day) for part in tonight], used)
    first = [message for _, part in reversed(parts) for message in part.summary.skipped.first][:3]
    if rows["skipped"] > len(first):
        first.append(f"{rows['skipped'] - len(first):,} more; all are listed in the ingest stage's {SKIPPED}.")
    return [f"Skipped {message}" for message in first]


def _check_share(
    settings: IngestSettings,
    scope: str,
    skips: Sequence[tuple[Artifact[Partition], Skipped]],
    used: int,
    excused: int = 0,
) -> None:
    """Raise if the skipped share is above `data.max_skipped`. `scope` names the day, or is empty for the whole run."""
    skipped = sum(skip.count for _, skip in skips) - excused
    total = used + skipped
    # A day of one row may lose it; a run may not lose all of its rows.
    few = _ALWAYS_TOLERATED_ROWS if scope else min(_ALWAYS_TOLERATED_ROWS, total // 4)
    tolerated = 0 if "max_skipped" in settings.data.model_fields_set else few
    run_has_no_rows = not scope and not used
    if skipped > max(tolerated, settings.data.max_skipped * total) or run_has_no_rows:
        part, worst = max(skips, key=lambda pair: pair[1].count)
        raise DataError(
            f"{skipped:,} of the {counted(total, 'row')}{scope} cannot be used, and data.max_skipped allows "
            f"{settings.data.max_skipped:.0%}. The first:\n{''.join(worst.first[:1])}\n"
            f"The rest from that source are listed in {part.store.uri(part.key)}/{SKIPPED}."
        )


def _check_remarks(settings: IngestSettings, parts: Parts) -> list[str]:
    """Raise if too many boxes were left out, and otherwise return a warning for each kind of remark.

    Boxes have the same limit as rows, because many bad boxes mean that the annotation format was misread.
    """
    left_out = sum(part.summary.parts_left_out.count for _, part in parts)
    total = left_out + sum(sum(part.summary.classes.values()) for _, part in parts)
    tolerated = 0 if "max_skipped" in settings.data.model_fields_set else _ALWAYS_TOLERATED_ROWS
    if left_out > max(tolerated, settings.data.max_skipped * total):
        worst = max((part for _, part in parts), key=lambda part: part.summary.parts_left_out.count)
        raise DataError(
            f"{left_out:,} of the {total:,} boxes cannot be used, and data.max_skipped allows "
            f"{settings.data.max_skipped:.0%}. The first:\n{worst.summary.parts_left_out.first[0]}\n"
            f"The rest from that source are listed in {worst.store.uri(worst.key)}/{SKIPPED}."
        )
    by_kind = defaultdict(list)
    for _, part in parts:
        for kind, remarks in part.summary.remarks.items():
            by_kind[kind].append(remarks)
    return [
        f"{kind[0].upper()}{kind[1:]}: {sum(remarks.count for remarks in per_source):,}, listed in the ingest stage's "
        f"{SKIPPED}. {per_source[-1].first[0]}"
        for kind, per_source in by_kind.items()
    ]


def _check_keys(settings: IngestSettings, parts: Parts) -> list[str]:
    key, total = settings.data.split.key, sum(_row_counts(parts).values())
    unkeyed = sum(part.summary.unkeyed for _, part in parts)
    if key and unkeyed >= total:
        raise DataError(
            f"data.split.key is {quote(key)}, and no row has one. For a table, name a column. For image or audio "
            "files, "
            'give a pattern that matches the part of their names that they share, such as "^patient[0-9]+".'
        )
    return [f"{counted(unkeyed, 'row')} without a split key were split by their values."] if unkeyed else []


def _check_splits(settings: IngestSettings, parts: Parts) -> None:
    """Raise if the training split or the test split is empty."""
    rows, split = _row_counts(parts), settings.data.split
    if rows["train"] and rows["test"]:
        return
    empty = "test" if rows["train"] else "training"
    total = sum(rows[name] for name in SPLITS)
    if any(selected.split == "test" for selected, _ in parts):
        advice = "Check data.source and data.test_source, or the train and test folders."
    elif settings.forecast:
        advice = "The test days hold at least one horizon. Lower forecast.horizon or test_days, or wait for more days."
    elif split.by == "time":
        advice = (
            f"The time split tests on the last {counted(split.test_days, 'day')}. Lower test_days, "
            "or wait for more days."
        )
    else:
        files = [path for _, part in parts for path in part.paths(n for n in part.files if n.endswith(".ids.npy"))]
        keys = [np.load(path)["key"] for path in files]
        groups = len(np.unique(np.concatenate(keys)))
        advice = "Add rows, or change data.split.test."
        if groups < total / 2:
            same = f"the same {quote(split.key)}" if split.key else "the same values"
            same = "the same recording" if settings.data.windows and not split.key else same
            advice = (
                f"Rows with {same} stay together, and there are only {counted(groups, 'such group')}. "
                "Name a column with more different values, such as an id, as data.split.key."
            )
    raise DataError(f"None of the {counted(total, 'usable row')} fell into the {empty} split. {advice}")
