"""Deciding, once for the whole run, which columns there are and what type each has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nighttrain.errors import DataError, listing, suggestion
from nighttrain.features.evidence import pooled
from nighttrain.features.image import IMAGE
from nighttrain.features.labels import LabelsType
from nighttrain.features.registry import BULKY_TYPES, MEDIA_TYPES, type_of
from nighttrain.features.schema import NO_LABEL, Column, Schema, by_folded, fold
from nighttrain.ingest.inference.column_types import (
    choose_spellings,
    infer_type,
    refine_column,
    require_readable,
    subtotal_warnings,
    value_warnings,
)
from nighttrain.ingest.inference.features import Expected, FeatureChoice
from nighttrain.ingest.inference.labels import label_in_use, label_name, merge_labels, refused_classes
from nighttrain.ingest.inference.nested_columns import with_parts
from nighttrain.ingest.inference.profiling import ProfiledSources, SourceProfile, no_such_column
from nighttrain.ingest.readers.nesting import combined
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.tasks import TASK_KEYS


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
    found = by_folded(name for _, profile in profiled for name in profile.columns)
    names = {key: by_folded(expected.names).get(key, name) for key, name in found.items()}
    evidence = {key: pooled([profile.evidence(key) for _, profile in profiled]) for key in names}
    bulky = next((name for name in BULKY_TYPES if name in evidence and evidence[name].bulky_type), None)
    has_images = bulky == IMAGE

    if TASK_KEYS[settings.task].needs_images and not has_images:
        raise DataError(
            f"{first.name}: {settings.task} needs images, and it is a table without any. Check data.source and task."
        )

    labels = label_in_use(settings, first, evidence)
    label = fold("".join(labels))
    # For files, the key may be a pattern for their names.
    key = data.split.key if bulky not in MEDIA_TYPES or fold(data.split.key or "") in names else None
    key = key or first.default_key
    sliced = {fold(name): name for name in settings.sliced_columns}
    nesting = combined(profile.nesting for _, profile in profiled)
    dropped, notes = with_parts(data.drop, names, nesting), profiled[0][1].notes
    named = {
        "data.label": labels,
        "data.types": [name for name in data.types if fold(name) not in dropped],
        "data.with_image": data.with_image,
        "data.id": [data.id] if data.id else [],
        "data.weight": [data.weight] if data.weight else [],
        "data.split.key": [key] if key else [],
        "data.series": data.series,
        "forecast.known": settings.forecast.known if settings.forecast else [],
    }
    for spec_key, columns in (named | {"evaluate.slices": sliced.values()}).items():
        if absent := [name for name in columns if fold(name) not in names]:
            raise no_such_column(spec_key, absent[0], first, list(found.values()), notes)
    if data.with_image and not has_images:
        raise DataError(
            f"{first.name}: data.with_image is for images, and this is a table without any. Remove the key."
        )
    warnings = _check_dropped(settings, profiled, expected)

    choice = FeatureChoice(settings, profiled, expected, names, nesting, warnings)
    weight = fold(data.weight or "")
    unused = {*dropped, fold(key or ""), fold(data.id or ""), weight, fold(label_name(settings, first))}
    kept_apart = [name for name in map(fold, first.kept_apart) if name in names]
    identifiers = [*kept_apart, *map(fold, data.series)]
    unused |= {*identifiers, *map(fold, first.own_columns)}
    features = choice.choose([name for name in names if name not in unused], bulky)
    carried = [
        name for name in dict.fromkeys([*sliced, weight, *identifiers]) if name and name not in {*features, label}
    ]
    for name in (*map(fold, labels), *carried, *([fold(key)] if key else [])):
        choice.require_everywhere(name)
    ignored = [
        column.model_copy(update={"lenient": True})
        for column in choice.no_longer_used(features)
        if fold(column.name) not in (*carried, label) and not type_of(column).is_bulky
    ]
    if not features:
        raise DataError(
            f"{first.name}: no column is left for the model to learn from. Check data.drop and data.separator."
            + "".join(f" {warning}" for warning in warnings)
        )

    def column(key: str, type_name: str | None = None) -> Column:
        name = names[key]
        reviewed = expected.reviewed and expected.reviewed.column(name)
        type_name = type_name or settings.declared_type(name) or (reviewed.type if reviewed else None)
        if type_name is None:
            in_baseline = expected.baseline.column(name) if expected.baseline else None
            type_name = infer_type(name, evidence[key], in_baseline, profiled, warnings).name
        typed = Column(name=name, type=type_name, windowing=first.windowing if key == bulky else None)
        require_readable(settings, typed, evidence[key], is_label=key == label)
        warnings.extend(value_warnings(typed, evidence[key], is_declared=bool(settings.declared_type(name))))
        return refine_column(data, typed, profiled)

    has_label_sets = any(profile.has_label_sets for _, profile in profiled)
    schema = Schema(
        features=tuple(map(column, sorted(features))),
        label=column(label, LabelsType.name if has_label_sets else expected.label_type) if labels else NO_LABEL,
        declared_splits=expected.keeps_declared_splits,
        carried=(*map(column, sorted(carried)), *ignored),
        by_position=data.by_position,
        weight=names.get(weight),
        kept_apart=tuple(names[name] for name in kept_apart),
    )
    schema = schema.model_copy(update={"hashed": _hashed_columns(schema, expected.baseline)})
    renamed = merge_labels(settings, schema.label.name, profiled, expected.classes, warnings) if labels else {}
    refused = refused_classes(settings, profiled, renamed, expected.classes, warnings) if labels else {}
    warnings += subtotal_warnings(evidence.values()) + _cut_files(profiled)
    return Plan(settings, profiled, schema, key, renamed, refused, warnings)


def _cut_files(profiled: ProfiledSources) -> list[str]:
    """Many programs write no line end after the last row. It is a sign of a cut only where the other files have one."""
    ended = [source.name for source, profile in profiled if profile.ends_with_line_end]
    unended = [source.name for source, profile in profiled if profile.ends_with_line_end is False]
    if len(ended) < 2 * len(unended):
        return []
    return [f"{name}: it may be cut short, since it lacks the final line end that the others have." for name in unended]


def _check_dropped(settings: IngestSettings, profiled: ProfiledSources, expected: Expected) -> list[str]:
    """A misspelt name in data.drop would leave a leak in. But upstream may stop sending a column that is dropped."""
    found = by_folded(name for _, profile in profiled for name in profile.columns)
    known = {*found, *map(fold, expected.names), *(name for _, profile in profiled for name in profile.nesting.parents)}
    absent = [name for name in settings.data.drop if fold(name) not in known]
    if not absent:
        return []
    data = settings.data
    accounted_for = map(fold, [*expected.names, *data.drop, data.split.key or "", data.id or "", data.weight or ""])
    could_take_a_new_column = expected.takes_new_columns and set(found) - set(accounted_for)
    if not expected.names or could_take_a_new_column:
        source, profile = profiled[0]
        raise no_such_column("data.drop", absent[0], source, list(found.values()), profile.notes)
    return [f"data.drop names {listing(absent)}, which the data does not have.{suggestion(absent[0], found.values())}"]


def _hashed_columns(schema: Schema, baseline: Schema | None) -> tuple[str, ...]:
    """Return the columns that decided the baseline's splits, if the records have them and they are not the features."""
    if baseline is None:
        return ()
    before = baseline.hashed or tuple(column.name for column in baseline.features if column != baseline.label)
    stored = {column.name for column in (*schema.features, *schema.carried)}
    is_usable = set(before) <= stored and set(before) != {column.name for column in schema.features}
    return before if is_usable else ()
