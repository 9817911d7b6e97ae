"""Deciding, once for the whole run, which columns there are and what type each has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nighttrain.errors import DataError, counted, listing, quote
from nighttrain.features.evidence import SPELLINGS, Evidence
from nighttrain.features.schema import IMAGE, NO_LABEL, Column, ColumnType, Schema, by_folded, fold
from nighttrain.ingest.inference.labels import label_in_use, label_name, merge_labels, refused_classes
from nighttrain.ingest.inference.spellings import choose_spelling
from nighttrain.ingest.inference.survey import Survey, no_such_column
from nighttrain.ingest.readers import Source
from nighttrain.ingest.row_parser import RowParser
from nighttrain.spec import Spec
from nighttrain.spec.tasks import TASK_KEYS

Surveyed = Sequence[tuple[Source, Survey]]


@dataclass(frozen=True)
class Expected:
    """What is known of the columns before any data is read."""

    label_type: ColumnType
    reviewed: Schema | None = None
    baseline: Schema | None = None
    classes: Sequence[str] = ()


@dataclass
class Plan:
    spec: Spec
    surveyed: Surveyed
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
            parts = filter(None, (survey.evidence(column.name) for _, survey in self.surveyed))
            votes = {part.favoured(column.type) for part in parts if column.type in SPELLINGS} - {None}
            if len(votes) == 1:
                agreed[column.name] = str(votes.pop())
        return agreed

    def parser(self, survey: Survey) -> RowParser:
        spellings = spellings_of(self.spec, self.schema.columns, survey, [other for _, other in self.surveyed])
        renamed = {spelling: name for spelling, name in self.renamed_labels.items() if spelling in survey.labels}
        own_classes = {renamed.get(spelling, spelling) for spelling in survey.labels}
        refused = {name: why for name, why in self.refused_classes.items() if name in own_classes}
        return RowParser(self.spec, self.schema.columns, spellings, self.schema.label.name, renamed, self.key, refused)

    @property
    def classes(self) -> set[str]:
        labels = {self.renamed_labels.get(name, name) for _, survey in self.surveyed for name in survey.labels}
        return labels - set(self.refused_classes)


def make_plan(spec: Spec, surveyed: Surveyed, expected: Expected) -> Plan:
    data, first = spec.data, surveyed[0][0]
    earlier = [column.name for schema in (expected.reviewed, expected.baseline) if schema for column in schema.columns]
    found = by_folded(name for _, survey in surveyed for name in survey.columns)
    names = {key: by_folded(earlier).get(key, name) for key, name in found.items()}
    evidence = {key: pooled([survey.evidence(key) for _, survey in surveyed]) for key in names}
    has_images = IMAGE in evidence and evidence[IMAGE].images > 0

    if TASK_KEYS[spec.task].needs_images and not has_images:
        raise DataError(
            f"{first.name}: {spec.task} needs images, and it is a table without any. Check data.source and task."
        )

    labels = label_in_use(spec, first, evidence)
    label = fold("".join(labels))
    key = data.split.key if not has_images or fold(data.split.key or "") in names else None
    sliced = {fold(slice_.column): slice_.column for slice_ in spec.evaluate.slices}
    named = {"data.label": labels, "data.types": data.types, "data.split.key": [key] if key else []}
    for spec_key, columns in (named | {"evaluate.slices": sliced.values()}).items():
        if absent := [name for name in columns if fold(name) not in names]:
            raise no_such_column(spec_key, absent[0], first, list(found.values()))
    warnings = _check_dropped(spec, first, found, earlier)

    unused = {*map(fold, data.drop), fold(key or ""), fold(label_name(spec, first))}
    features = [IMAGE] if has_images else [name for name in names if name not in unused]
    if has_images and (others := [names[name] for name in names if name not in {*unused, *sliced, IMAGE}]):
        warnings.append(f"The model sees only the image, not {listing(others)}. Name them in data.drop to say so.")
    if expected.reviewed and (unlisted := [name for name in features if not expected.reviewed.column(name)]):
        warnings.append(f"Not used, since validate.schema does not list them: {listing(names[n] for n in unlisted)}.")
        features = [name for name in features if name not in unlisted]
    features = _in_every_source(features, names, surveyed, set(map(fold, earlier)), warnings)
    carried = [name for name in sliced if name not in {*features, label}]
    for name in (*map(fold, labels), *carried, *([fold(key)] if key else [])):
        _require_everywhere(name, names[name], surveyed)
    if not features:
        raise DataError(
            f"{first.name}: no column is left for the model to learn from. Check data.drop and data.separator."
        )

    def column(name: str, kind: ColumnType | None = None) -> Column:
        kind = kind or _type_of(spec, names[name], evidence[name], expected, surveyed, warnings)
        _require_readable(spec, names[name], kind, evidence[name], is_label=name == label)
        return with_storage(spec, Column(name=names[name], type=kind), surveyed)

    schema = Schema(
        features=tuple(map(column, sorted(features))),
        label=column(label, expected.label_type) if labels else NO_LABEL,
        carried=tuple(map(column, sorted(carried))),
    )
    renamed = merge_labels(schema.label.name, surveyed, expected.classes, warnings) if labels else {}
    refused = refused_classes(spec, surveyed, renamed, expected.classes, warnings) if labels else {}
    warnings += _cut_files(surveyed)
    return Plan(spec, surveyed, schema, key, renamed, refused, warnings)


def pooled(parts: Sequence[Evidence | None]) -> Evidence:
    """The evidence of several sources, each of which may have its own spelling."""
    total = Evidence()
    for part in filter(None, parts):
        best = {s: max(part.readable[other] for other in pair) for pair in SPELLINGS.values() for s in pair}
        fractional = set(SPELLINGS["number"] if part.has_fractions else ())
        total.add(part.model_copy(update={"readable": Counter(best), "fractional": fractional}))
    return total


def spellings_of(spec: Spec, columns: Sequence[Column], survey: Survey, run: Sequence[Survey]) -> dict[str, str]:
    def spelling(column: Column) -> str:
        if fold(column.name) in survey.settled and not (column.type == "number" and spec.data.decimal):
            return survey.settled[fold(column.name)]
        same_column = filter(None, (other.evidence(column.name) for other in run))
        any_column = (evidence for other in run for evidence in other.columns.values())
        own, neighbours = survey.evidence(column.name) or Evidence(), (survey.columns.values(), same_column, any_column)
        return choose_spelling(column.name, column.type, own, neighbours, spec.data, survey.point_is_doubtful)

    return {column.name: spelling(column) for column in columns if column.type in SPELLINGS}


def _cut_files(surveyed: Surveyed) -> list[str]:
    """Many programs write no line end after the last row. It is a sign of a cut only where the other files have one."""
    ended = [source.name for source, survey in surveyed if survey.ends_with_line_end]
    unended = [source.name for source, survey in surveyed if survey.ends_with_line_end is False]
    if len(ended) < 2 * len(unended):
        return []
    return [f"{name}: it may be cut short, since it lacks the final line end that the others have." for name in unended]


def _check_dropped(spec: Spec, first: Source, found: dict[str, str], earlier: Sequence[str]) -> list[str]:
    """A misspelt name in data.drop would leave a leak in. But upstream may stop sending a column that nobody reads."""
    absent = [name for name in spec.data.drop if fold(name) not in found]
    if absent and (not earlier or set(found) - set(map(fold, [*earlier, *spec.data.drop, spec.data.split.key or ""]))):
        raise no_such_column("data.drop", absent[0], first, list(found.values()))
    return [f"data.drop names {listing(absent)}, which the data does not have."] if absent else []


def _in_every_source(
    features: Sequence[str], names: dict[str, str], surveyed: Surveyed, known: set[str], warnings: list[str]
) -> list[str]:
    kept = []
    for name in features:
        if known and name not in known and _lacking(name, surveyed):
            warnings.append(f"The new column {quote(names[name])} is not used until every partition has it.")
        else:
            _require_everywhere(name, names[name], surveyed)
            kept.append(name)
    return kept


def _lacking(name: str, surveyed: Surveyed) -> list[str]:
    """The sources without a column. A key that some rows leave out may be left out by all rows of a day."""
    optional = any((seen := survey.evidence(name)) and seen.present < survey.rows for _, survey in surveyed)
    return [
        source.name for source, survey in surveyed if not survey.evidence(name) and not (source.sparse and optional)
    ]


def _require_everywhere(name: str, spelt: str, surveyed: Surveyed) -> None:
    if lacking := _lacking(name, surveyed):
        having = next(source.name for source, survey in surveyed if survey.evidence(name) is not None)
        others = f" (and {counted(len(lacking) - 1, 'other file')})" if len(lacking) > 1 else ""
        raise DataError(
            f"{lacking[-1]}{others}: expected the column {quote(spelt)}, as in {having}, and it is missing. "
            "Correct the file or, to train without that column, add it to data.drop."
        )


def _type_of(
    spec: Spec, name: str, evidence: Evidence, expected: Expected, surveyed: Surveyed, warnings: list[str]
) -> ColumnType:
    given = {fold(column): kind for column, kind in spec.data.types.items()}
    reviewed = expected.reviewed and expected.reviewed.column(name)
    before = expected.baseline and expected.baseline.column(name)
    if fold(name) == fold(spec.data.date_column or ""):
        return "date"
    if fold(name) in given or reviewed:
        return given.get(fold(name)) or reviewed.type  # type: ignore[union-attr]
    likely = evidence.likely_type()
    if before and (likely in (None, before.type) or before.type == "category" or _mostly(evidence, before.type)):
        return before.type
    if likely == "category":
        _require_agreement(name, surveyed)
        warnings += category_warnings(name, evidence)
    return likely or "number"


def category_warnings(name: str, evidence: Evidence) -> list[str]:
    """For a column that is read as categories and may have been meant as numbers."""
    if evidence.likely_type() != "category" or evidence.codes or not evidence.words:
        return []
    start, word = f"Column {quote(name)} is read as categories", quote(min(evidence.words))
    if evidence.with_units > evidence.present / 2 and len(evidence.words) > min(10, evidence.present / 2):
        return [f"{start}, because its numbers have units, as in {word}. Remove the units to have it read as numbers."]
    kind = next((kind for kind in SPELLINGS if _mostly(evidence, kind)), None)
    # A short scale with a common word, as in 2, 4 and "more", is plainly categories.
    if kind and (evidence.varied or len(evidence.quantities) == 1 or evidence.share(kind) >= 0.9):
        return [f"{start}: most of its cells are {kind}s, but others are like {word}. To settle it, set data.types."]
    return []


def _mostly(evidence: Evidence, kind: ColumnType) -> bool:
    return kind in SPELLINGS and evidence.share(kind) > 0.5


def _require_readable(spec: Spec, name: str, kind: ColumnType, evidence: Evidence, is_label: bool) -> None:
    if kind in SPELLINGS and evidence.words and evidence.share(kind) < min(0.5, 1 - spec.data.max_skipped):
        advice = (
            "If the labels are classes, set task: classification."
            if is_label
            else "Correct its type in data.types or validate.schema."
        )
        raise DataError(
            f"{spec.file.name}: column {quote(name)} should hold {kind}s, and most of its cells do not, such as "
            f"{listing(sorted(evidence.words)[:3])}. {advice}{' Or set data.date_format.' if kind == 'date' else ''}"
        )


def _require_agreement(name: str, surveyed: Surveyed) -> None:
    """One file of words must not quietly turn the other files' numbers into categories."""
    parts = [(source, evidence) for source, survey in surveyed if (evidence := survey.evidence(name))]
    for kind in SPELLINGS:
        typed = [source for source, e in parts if e.likely_type() == kind and e.share(kind) == 1 and e.present >= 20]
        words = [(source, e) for source, e in parts if e.present >= 20 and e.share(kind) < 0.1]
        if typed and words:
            raise DataError(
                f"{words[-1][0].name}, column {quote(name)}: expected {kind}s, as in {typed[0].name}, got text such as "
                f"{quote(min(words[-1][1].words, default=''))}. Correct the file, "
                "or set the column's type in data.types."
            )


def with_storage(spec: Spec, column: Column, surveyed: Surveyed) -> Column:
    if column.type != "number":
        return column
    run = [survey for _, survey in surveyed]
    marks = ((survey.evidence(column.name), spellings_of(spec, [column], survey, run)[column.name]) for survey in run)
    return column.model_copy(update={"whole": not any(own and mark in own.fractional for own, mark in marks)})
