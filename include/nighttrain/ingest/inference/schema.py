"""Deciding, once for the whole run, which columns there are and what type each has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nighttrain.errors import DataError, counted, listing, quote
from nighttrain.features.evidence import pooled
from nighttrain.features.image import IMAGE
from nighttrain.features.registry import type_of
from nighttrain.features.schema import NO_LABEL, Column, Schema, by_folded, fold
from nighttrain.ingest.inference.column_types import choose_spellings, infer_type, refine_column, require_readable
from nighttrain.ingest.inference.labels import label_in_use, label_name, merge_labels, refused_classes
from nighttrain.ingest.inference.profiling import ProfiledSources, SourceProfile, no_such_column
from nighttrain.ingest.readers import Source
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.tasks import TASK_KEYS


@dataclass(frozen=True)
class Expected:
    """What is known of the columns before any data is read."""

    label_type: str
    reviewed: Schema | None = None
    baseline: Schema | None = None
    classes: Sequence[str] = ()


@dataclass
class Plan:
    settings: IngestSettings
    profiled: ProfiledSources
    schema: Schema
    key: str | None
    renamed_labels: dict[str, str]
    refused_classes: dict[str, str]
    warnings: list[str] = field(default_factory=list)
    raw_columns: Sequence[Column] = ()
    """Those that `data.prepare` was given."""

    @property
    def spellings(self) -> dict[str, str]:
        """For each column, the spelling that all sources which can tell agree on."""
        agreed = {}
        for column in self.schema.features:
            parts = filter(None, (profile.evidence(column.name) for _, profile in self.profiled))
            votes = {part.favoured(type_of(column).spellings) for part in parts} - {None}
            if len(votes) == 1:
                agreed[column.name] = str(votes.pop())
        return agreed

    def parser(self, profile: SourceProfile) -> RowParser:
        spellings = choose_spellings(
            self.settings.data, self.schema.columns, profile, [other for _, other in self.profiled]
        )
        renamed = {spelling: name for spelling, name in self.renamed_labels.items() if spelling in profile.labels}
        own_classes = {renamed.get(spelling, spelling) for spelling in profile.labels}
        refused = {name: why for name, why in self.refused_classes.items() if name in own_classes}
        return RowParser(
            self.settings, self.schema.columns, spellings, self.schema.label.name, renamed, self.key, refused
        )

    @property
    def classes(self) -> set[str]:
        labels = {self.renamed_labels.get(name, name) for _, profile in self.profiled for name in profile.labels}
        return labels - set(self.refused_classes)


def make_plan(settings: IngestSettings, profiled: ProfiledSources, expected: Expected) -> Plan:
    data, first = settings.data, profiled[0][0]
    earlier = [column.name for schema in (expected.reviewed, expected.baseline) if schema for column in schema.columns]
    found = by_folded(name for _, profile in profiled for name in profile.columns)
    names = {key: by_folded(earlier).get(key, name) for key, name in found.items()}
    evidence = {key: pooled([profile.evidence(key) for _, profile in profiled]) for key in names}
    has_images = IMAGE in evidence and evidence[IMAGE].images > 0

    if TASK_KEYS[settings.task].needs_images and not has_images:
        raise DataError(
            f"{first.name}: {settings.task} needs images, and it is a table without any. Check data.source and task."
        )

    labels = label_in_use(settings, first, evidence)
    label = fold("".join(labels))
    key = data.split.key if not has_images or fold(data.split.key or "") in names else None
    sliced = {fold(name): name for name in settings.sliced_columns}
    notes = profiled[0][1].notes
    named = {
        "data.label": labels,
        "data.types": data.types,
        "data.with_image": data.with_image,
        "data.split.key": [key] if key else [],
    }
    for spec_key, columns in (named | {"evaluate.slices": sliced.values()}).items():
        if absent := [name for name in columns if fold(name) not in names]:
            raise no_such_column(spec_key, absent[0], first, list(found.values()), notes)
    warnings = _check_dropped(settings, first, found, earlier, notes)

    unused = {*map(fold, data.drop), fold(key or ""), fold(label_name(settings, first))}
    features = [name for name in names if name not in unused]
    if has_images:
        features = _with_image(settings, [names[name] for name in features], warnings)
    elif data.with_image:
        raise DataError(
            f"{first.name}: data.with_image is for images, and this is a table without any. Remove the key."
        )
    if expected.reviewed and (unlisted := [name for name in features if not expected.reviewed.column(name)]):
        warnings.append(f"Not used, since validate.schema does not list them: {listing(names[n] for n in unlisted)}.")
        features = [name for name in features if name not in unlisted]
    features = _in_every_source(features, names, profiled, set(map(fold, earlier)), warnings)
    carried = [name for name in sliced if name not in {*features, label}]
    for name in (*map(fold, labels), *carried, *([fold(key)] if key else [])):
        _require_everywhere(name, names[name], profiled)
    if not features:
        raise DataError(
            f"{first.name}: no column is left for the model to learn from. Check data.drop and data.separator."
        )

    def column(key: str, type_name: str | None = None) -> Column:
        name = names[key]
        reviewed = expected.reviewed and expected.reviewed.column(name)
        type_name = type_name or settings.declared_type(name) or (reviewed.type if reviewed else None)
        if type_name is None:
            in_baseline = expected.baseline.column(name) if expected.baseline else None
            type_name = infer_type(name, evidence[key], in_baseline, profiled, warnings).name
        typed = Column(name=name, type=type_name)
        require_readable(settings, typed, evidence[key], is_label=key == label)
        return refine_column(data, typed, profiled)

    schema = Schema(
        features=tuple(map(column, sorted(features))),
        label=column(label, expected.label_type) if labels else NO_LABEL,
        carried=tuple(map(column, sorted(carried))),
    )
    renamed = merge_labels(schema.label.name, profiled, expected.classes, warnings) if labels else {}
    refused = refused_classes(settings, profiled, renamed, expected.classes, warnings) if labels else {}
    warnings += _cut_files(profiled)
    return Plan(settings, profiled, schema, key, renamed, refused, warnings)


def _cut_files(profiled: ProfiledSources) -> list[str]:
    """Many programs write no line end after the last row. It is a sign of a cut only where the other files have one."""
    ended = [source.name for source, profile in profiled if profile.ends_with_line_end]
    unended = [source.name for source, profile in profiled if profile.ends_with_line_end is False]
    if len(ended) < 2 * len(unended):
        return []
    return [f"{name}: it may be cut short, since it lacks the final line end that the others have." for name in unended]


def _check_dropped(
    settings: IngestSettings, first: Source, found: dict[str, str], earlier: Sequence[str], notes: Sequence[str]
) -> list[str]:
    """A misspelt name in data.drop would leave a leak in. But upstream may stop sending a column that nobody reads."""
    absent = [name for name in settings.data.drop if fold(name) not in found]
    if absent and (
        not earlier or set(found) - set(map(fold, [*earlier, *settings.data.drop, settings.data.split.key or ""]))
    ):
        raise no_such_column("data.drop", absent[0], first, list(found.values()), notes)
    return [f"data.drop names {listing(absent)}, which the data does not have."] if absent else []


def _in_every_source(
    features: Sequence[str], names: dict[str, str], profiled: ProfiledSources, known: set[str], warnings: list[str]
) -> list[str]:
    kept = []
    for name in features:
        if known and name not in known and _lacking(name, profiled):
            warnings.append(f"The new column {quote(names[name])} is not used until every partition has it.")
        else:
            _require_everywhere(name, names[name], profiled)
            kept.append(name)
    return kept


def _lacking(name: str, profiled: ProfiledSources) -> list[str]:
    """The sources without a column. A key that some rows leave out may be left out by all rows of a day."""
    optional = any((seen := profile.evidence(name)) and seen.present < profile.rows for _, profile in profiled)
    return [
        source.name for source, profile in profiled if not profile.evidence(name) and not (source.sparse and optional)
    ]


def _require_everywhere(name: str, spelt: str, profiled: ProfiledSources) -> None:
    if lacking := _lacking(name, profiled):
        having = next(source.name for source, profile in profiled if profile.evidence(name) is not None)
        others = f" (and {counted(len(lacking) - 1, 'other file')})" if len(lacking) > 1 else ""
        raise DataError(
            f"{lacking[-1]}{others}: expected the column {quote(spelt)}, as in {having}, and it is missing. "
            "Correct the file or, to train without that column, add it to data.drop."
        )


def _with_image(settings: IngestSettings, candidates: Sequence[str], warnings: list[str]) -> list[str]:
    """A model of images sees other columns only if the spec asks for them. `candidates` are all that it could see."""
    wanted = {IMAGE, *map(fold, settings.data.with_image)}
    mentioned = wanted | set(map(fold, settings.sliced_columns))
    if unused := [name for name in candidates if fold(name) not in mentioned]:
        warnings.append(
            f"The model does not see {listing(unused)} beside the image. Name each in data.with_image to use it, or in "
            "data.drop to leave it out."
        )
    return [IMAGE, *(fold(name) for name in candidates if fold(name) in wanted - {IMAGE})]
