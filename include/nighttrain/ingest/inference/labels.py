"""Deciding which column is the label, which of its spellings are one class, and which labels get no class."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median_high

from nighttrain.errors import DataError, SpecError, counted, listing, quote
from nighttrain.features.category.booleans import synonyms
from nighttrain.features.category.class_names import class_key, is_among, merge_spellings, removed_classes
from nighttrain.features.evidence import Evidence
from nighttrain.features.schema import fold
from nighttrain.ingest import limits
from nighttrain.ingest.inference.profiling import SourceProfile
from nighttrain.ingest.readers import Source
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.tasks import TASK_KEYS

_MIN_ROWS_PER_CLASS = 5


def label_name(settings: IngestSettings, source: Source) -> str:
    """Return the name of the label column, or an empty string if the table has none and the task needs none."""
    name = settings.data.label or source.label_column or ""
    if name or TASK_KEYS[settings.task].label_is_optional:
        return name
    raise SpecError(
        f"{settings.file.name}: data.label is required, since {source.name} is a table. Name the column to predict."
    )


def label_in_use(settings: IngestSettings, first: Source, evidence: dict[str, Evidence]) -> list[str]:
    """Return a list that holds the label's name, or an empty list if the run has no label.

    An optional label that the spec does not name goes unused if it is in `data.drop`, or if no row has one.
    """
    name = label_name(settings, first)
    if TASK_KEYS[settings.task].label_is_optional and not settings.data.label:
        dropped = fold(name) in map(fold, settings.data.drop)
        if dropped or not evidence.get(fold(name), Evidence()).present:
            return []
    return [name]


def merge_labels(
    settings: IngestSettings,
    label: str,
    profiled: Sequence[tuple[Source, SourceProfile]],
    classes: Sequence[str],
    warnings: list[str],
) -> dict[str, str]:
    """Return the class name for each label that is only another spelling of it."""
    counts: Counter[str] = Counter()
    for _, profile in profiled:
        counts.update(profile.labels)
    mostly_unique = len(counts) > 50 and len(counts) > counts.total() / 2
    if len(counts) > limits.CLASSES or mostly_unique:
        raise DataError(
            f"The label {quote(label)} has {len(counts):,} or more different values in "
            f"{counted(counts.total(), 'row')}, "
            "too many to be classes. For a quantity, set task: regression; otherwise check data.label."
        )
    renamed = merge_spellings(counts, classes)
    if renamed:
        pairs = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in sorted(renamed.items())[:6])
        warnings.append(f"Labels that differ only by case, spaces or a final full stop are one class: read {pairs}.")
    files: dict[str | None, Counter[str]] = defaultdict(Counter)
    for source, profile in profiled:
        for spelling, count in profile.labels.items():
            # Class folders hold one label each, so they are judged together.
            files[None if source.label_column else source.name][renamed.get(spelling, spelling)] += count
    booleans = _merge_booleans(settings, list(files.values()), classes, warnings)
    merged = booleans | {spelling: booleans.get(name, name) for spelling, name in renamed.items()}
    return merged | _renamed_by_the_spec(settings, {name: merged.get(name, name) for name in counts}, classes)


def _merge_booleans(
    settings: IngestSettings, files: Sequence[Mapping[str, int]], classes: Sequence[str], warnings: list[str]
) -> dict[str, str]:
    """Map each spelling of yes and of no to one name. A class that an app already knows stays until it is removed.

    If the spec removes a spelling and the model keeps no other, the other spellings go the same way.
    """
    removed = removed_classes(settings.data)
    kept = [name for name in classes if not is_among(name, removed)]
    renamed: dict[str, str] = {}
    separate = []
    for spellings in synonyms(files, [*kept, *removed]):
        name, *others = sorted(spellings, key=lambda spelling: spelling not in kept)
        renamed |= {other: name for other in others if not is_among(other, [*kept, *removed])}
        separate += [(other, name) for other in others if other in kept]
    if renamed:
        pairs = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in sorted(renamed.items()))
        warnings.append(f"The label spells yes and no in several ways, which are the same two classes: read {pairs}.")
    if separate:
        setting = ", ".join(f"{quote(old)}: {quote(new)}" for old, new in separate)
        warnings.append(
            f"The classes {listing([old for old, _ in separate])} seem to be other spellings of yes and no. They stay, "
            "because the current release or validate.schema has them. To merge their rows into the other classes, set "
            f"data.renamed_classes to {{{setting}}}. That begins a new contract."
        )
    return renamed


def _renamed_by_the_spec(
    settings: IngestSettings, class_of: Mapping[str, str], classes: Sequence[str]
) -> dict[str, str]:
    """Apply `data.renamed_classes`. `class_of` has each label of the data, with the class that it is a spelling of."""
    existing = {class_key(label): name for label, name in class_of.items()}
    existing |= {class_key(name): name for name in classes}
    removed = removed_classes(settings.data)
    existing = {key: name for key, name in existing.items() if not is_among(name, removed)}
    new_names = {
        class_key(old): existing.get(class_key(new), new) for old, new in settings.data.renamed_classes.items()
    }
    keys = {label: class_key(label if class_key(label) in new_names else name) for label, name in class_of.items()}
    return {label: new_names[key] for label, key in keys.items() if key in new_names}


def refused_classes(
    settings: IngestSettings,
    profiled: Sequence[tuple[Source, SourceProfile]],
    renamed: Mapping[str, str],
    known: Sequence[str],
    warnings: list[str],
) -> dict[str, str]:
    """Return the labels that get no class in the model, each with the reason.

    A class stays in all later releases, so a handful of rows must not create one. Such rows usually come from a typo or
    a truncated file. The rule does not apply to data in which most classes are that small.
    """
    counts: Counter[str] = Counter()
    for _, profile in profiled:
        for spelling, count in profile.labels.items():
            counts[renamed.get(spelling, spelling)] += count
    refused = {name: "is in data.retired_classes" for name in counts if is_among(name, settings.data.retired_classes)}
    if refused:
        total = sum(counts.pop(name) for name in refused)
        warnings.append(
            f"Left out {counted(total, 'label')} of the retired class {listing(sorted(refused))}. If it was only "
            "renamed, use data.renamed_classes instead, or the model learns that the class is rarer than it is."
        )

    median_size = median_high(counts.values() or [0])
    rare = sorted(
        name
        for name, count in counts.most_common()[2:]
        if count < _MIN_ROWS_PER_CLASS and count <= median_size / 10 and not is_among(name, known)
    )
    if rare:
        warnings.append(
            f"The label {listing(rare)} occurs fewer than {_MIN_ROWS_PER_CLASS} times, so it was left out rather "
            "than made a class. Correct it if it is a slip. To keep it, add rows, or list it among the label's values "
            "in validate.schema."
        )
    return refused | dict.fromkeys(rare, f"occurs fewer than {_MIN_ROWS_PER_CLASS} times, too few for a class")
