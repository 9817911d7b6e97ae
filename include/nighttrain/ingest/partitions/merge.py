"""Putting a run's partitions together as its examples, or saying why they are not enough to go on."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from nighttrain.errors import DataError, counted, quote
from nighttrain.features.schema import fold
from nighttrain.features.statistics import Statistics, merge
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, Origin, Preparation
from nighttrain.ingest.inference.profiling import SourceProfile
from nighttrain.ingest.inference.schema import Plan
from nighttrain.ingest.ingestion import REVISION, Ingestion, SelectedSource
from nighttrain.ingest.partitions.writer import RECENT_DAYS, SKIPPED, Partition, Skipped
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.splits import SPLITS
from nighttrain.store import Artifact, Draft, build_artifact
from nighttrain.user_code import code_digest

_ALWAYS_TOLERATED = 3

Parts = Sequence[tuple[SelectedSource, Artifact[Partition]]]


def build_examples(ingestion: Ingestion) -> ExamplesArtifact:
    settings, store = ingestion.settings, ingestion.store
    assert store
    plan, pieces = ingestion.plan()
    parts = [(piece, part) for (piece, _), part in zip(pieces, ingestion.partitions(plan, pieces), strict=True)]
    warnings = [*_notes(pieces), *plan.warnings, *_check_skipped(settings, parts), *_check_keys(settings, parts)]
    warnings += _check_remarks(settings, parts)
    _check_splits(settings, parts)

    def assemble(draft: Draft) -> ExamplesSummary:
        with (draft.folder / SKIPPED).open("wb") as skipped:
            for number, (_, part) in enumerate(parts):
                if part.files[SKIPPED].size:
                    with (part.folder / SKIPPED).open("rb") as lines:
                        shutil.copyfileobj(lines, skipped)
                for name in part.files:
                    if "/" in name:
                        draft.include(part, name, name.replace("/", f"/{number:05d}-"))
        return _summary(settings, plan, parts, warnings).model_copy(update={"made_from": ingestion.used})

    inputs = [REVISION, [(part.fingerprint, piece.located.fixed) for piece, part in parts], warnings]
    return build_artifact(store, "ingest", inputs, ExamplesSummary, assemble)


def _summary(settings: IngestSettings, plan: Plan, parts: Parts, warnings: list[str]) -> ExamplesSummary:
    own = [(piece, part.summary) for piece, part in parts if not piece.located.fixed]
    by_day: dict[date, list[Statistics]] = defaultdict(list)
    for _, partition in own:
        for day, statistics in partition.recent.items():
            by_day[day].append(statistics)
    recent = [day for day in sorted(by_day) if max(by_day) - day < timedelta(RECENT_DAYS)]
    older = [part for day in sorted(set(by_day) - set(recent)) for part in by_day[day]]
    classes: Counter[str] = Counter()
    for _, part in parts:
        classes.update(part.summary.classes)
    return ExamplesSummary(
        columns=plan.schema,
        rows=_rows(parts),
        origins=[_origin(piece, part.summary) for piece, part in parts],
        split_key=settings.data.split.key and fold(settings.data.split.key),
        spellings=plan.spellings,
        classes=classes,
        train=merge([part.summary.train for _, part in parts]),
        recent={day: merge(by_day[day]) for day in recent},
        older=merge([*older, *(partition.older for _, partition in own)]),
        undated={} if by_day else {piece.digest: partition.older for piece, partition in own},
        warnings=warnings,
        preparation=_preparation(settings, plan),
    )


def _preparation(settings: IngestSettings, plan: Plan) -> Preparation | None:
    if not (function := settings.data.prepare):
        return None
    derived = {fold(name) for _, profile in plan.profiled for name in profile.derived}
    return Preparation(
        function=function,
        code=code_digest(settings.file, {"data.prepare": function}),
        raw_columns=list(plan.raw_columns),
        derived=[column.name for column in plan.schema.columns if fold(column.name) in derived],
    )


def _origin(piece: SelectedSource, partition: Partition) -> Origin:
    return Origin(
        name=piece.located.source.name,
        digest=piece.digest,
        linked_digest=partition.linked_digest,
        first_day=min(piece.days, default=None),
        last_day=max(piece.days, default=None),
        rows=sum(partition.rows.values()),
        skipped=partition.skipped.count,
    )


def _rows(parts: Parts) -> dict[str, int]:
    rows = {split: sum(part.summary.rows[split] for _, part in parts) for split in SPLITS}
    return rows | {"skipped": sum(part.summary.skipped.count for _, part in parts)}


def _notes(pieces: Sequence[tuple[SelectedSource, SourceProfile]]) -> list[str]:
    """The same note on 90 files is said once."""
    sources = defaultdict(list)
    for piece, profile in pieces:
        for note in profile.notes:
            sources[note].append(piece.located.source.name)
    return [
        f"{names[-1]}{f' and {len(names) - 1:,} more' if len(names) > 1 else ''}: {note}"
        for note, names in sources.items()
    ]


def _check_skipped(settings: IngestSettings, parts: Parts) -> list[str]:
    """The newest day is held to the limit on its own, so that the days before cannot dilute it."""
    rows = _rows(parts)
    excused = sum(piece.stray_rows + part.summary.refused for piece, part in parts)
    _check_share(
        settings, "", [(part, part.summary.skipped) for _, part in parts], sum(rows[s] for s in SPLITS), excused
    )
    if newest := max((day for piece, _ in parts for day in piece.days), default=None):
        tonight = [part for piece, part in parts if newest in piece.days]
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
    skipped = sum(skip.count for _, skip in skips) - excused
    total = used + skipped
    # A day of one row may lose it; a run may not lose all of its rows.
    few = _ALWAYS_TOLERATED if scope else min(_ALWAYS_TOLERATED, total // 4)
    tolerated = 0 if "max_skipped" in settings.data.model_fields_set else few
    if skipped > max(tolerated, settings.data.max_skipped * total) or not (used or scope):
        part, worst = max(skips, key=lambda pair: pair[1].count)
        raise DataError(
            f"{skipped:,} of the {counted(total, 'row')}{scope} cannot be used, and data.max_skipped allows "
            f"{settings.data.max_skipped:.0%}. The first:\n{''.join(worst.first[:1])}\n"
            f"The others of that source are in {part.store.uri(part.key)}/{SKIPPED}."
        )


def _check_remarks(settings: IngestSettings, parts: Parts) -> list[str]:
    """Boxes are held to the same limit as rows: many faulty ones mean that the format was misread."""
    left_out = sum(part.summary.parts_left_out.count for _, part in parts)
    total = left_out + sum(sum(part.summary.classes.values()) for _, part in parts)
    tolerated = 0 if "max_skipped" in settings.data.model_fields_set else _ALWAYS_TOLERATED
    if left_out > max(tolerated, settings.data.max_skipped * total):
        worst = max((part for _, part in parts), key=lambda part: part.summary.parts_left_out.count)
        raise DataError(
            f"{left_out:,} of the {total:,} boxes cannot be used, and data.max_skipped allows "
            f"{settings.data.max_skipped:.0%}. The first:\n{worst.summary.parts_left_out.first[0]}\n"
            f"The others of that source are in {worst.store.uri(worst.key)}/{SKIPPED}."
        )
    by_kind = defaultdict(list)
    for _, part in parts:
        for kind, remarks in part.summary.remarks.items():
            by_kind[kind].append(remarks)
    return [
        f"{kind[0].upper()}{kind[1:]}: {sum(remarks.count for remarks in found):,}, listed in the ingest stage's "
        f"{SKIPPED}. {found[-1].first[0]}"
        for kind, found in by_kind.items()
    ]


def _check_keys(settings: IngestSettings, parts: Parts) -> list[str]:
    key, total = settings.data.split.key, sum(_rows(parts).values())
    unkeyed = sum(part.summary.unkeyed for _, part in parts)
    if key and unkeyed >= total:
        raise DataError(
            f"data.split.key is {quote(key)}, and no row has one. For a table, name a column. For image files, "
            'give a pattern that matches the part of their names that they share, such as "^patient[0-9]+".'
        )
    return [f"{counted(unkeyed, 'row')} without a split key were split by their values."] if unkeyed else []


def _check_splits(settings: IngestSettings, parts: Parts) -> None:
    rows, split = _rows(parts), settings.data.split
    if rows["train"] and rows["test"]:
        return
    empty, total = "test" if rows["train"] else "training", sum(rows[name] for name in SPLITS)
    if any(piece.located.split == "test" for piece, _ in parts):
        why = "Check data.source and data.test_source, or the train and test folders."
    elif split.by == "time":
        why = (
            f"The time split tests on the last {counted(split.test_days, 'day')}. Lower test_days, "
            "or wait for more days."
        )
    else:
        ids = [
            np.load(part.folder / name)["key"] for _, part in parts for name in part.files if name.endswith(".ids.npy")
        ]
        groups = len(np.unique(np.concatenate(ids)))
        why = "Add rows, or change data.split.test."
        if groups < total / 2:
            same = f"the same {quote(split.key)}" if split.key else "the same values"
            why = (
                f"Rows with {same} stay together, and there are only {counted(groups, 'such group')}. "
                "Name a column with more different values, such as an id, as data.split.key."
            )
    raise DataError(f"None of the {counted(total, 'usable row')} fell into the {empty} split. {why}")
