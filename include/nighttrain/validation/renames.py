"""Detecting classes that were added or removed since the baseline. Both at once probably means a rename."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile

from nighttrain.errors import listing, quote
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.validation.findings import Finding

# A class has gone if it has no rows where its share so far would have given it this many.
_EXPECTED_ROWS = 10
_STEADY_SHARE_OF_DAYS = 0.8


def class_changes(
    examples: ExamplesSummary, baseline: ExamplesSummary, known: Sequence[str], removed: Sequence[str]
) -> Iterator[Finding]:
    """Yield the findings about classes that were added, renamed, retired or left without rows.

    `known` lists the baseline's classes in order, and `removed` those of them that the spec now takes out.
    """
    new = [name for name in examples.classes if name not in known] if known else []
    kept = [name for name in known if name not in removed]
    gone = [name for name in kept if _has_gone(name, examples, baseline, new)]
    if new and gone:
        yield Finding(
            kind="changed",
            message=(
                f"A class seems to have been renamed: {listing(gone)} no longer occurs, and {listing(new)} is new. "
                "An app would go on expecting the old name. Restore it upstream, or set data.renamed_classes to "
                f"{{{quote(new[0])}: {quote(gone[0])}}}, which keeps the app working. If they are different classes, "
                "name the old one in data.retired_classes, and run once with --force."
            ),
        )
    elif new:
        yield Finding(kind="advice", message=f"New classes since the baseline: {listing(new)}.")
    if removed:
        moved = [name for index, name in enumerate(kept) if known.index(name) != index]
        effect = f" The index of {listing(moved)} changes, so the app needs the new labels.txt." if moved else ""
        yield Finding(kind="advice", message=f"The model no longer has the class {listing(removed)}.{effect}")
    if unused := [name for name in kept if name not in examples.classes and not new]:
        message = (
            f"The data has no rows of the class {listing(unused)}, which the model keeps so that the others keep "
            f"their indices. To remove it, add {quote(unused[0])} to data.retired_classes."
        )
        yield Finding(kind="advice", message=message)


def _has_gone(name: str, examples: ExamplesSummary, baseline: ExamplesSummary, new: Sequence[str]) -> bool:
    """Return whether a class has stopped occurring.

    In dated data, a renamed class stays in the window under its old name, so only the newest days are checked.
    """
    share = baseline.classes.get(name, 0) / max(sum(baseline.classes.values()), 1)
    if name not in examples.classes and share * sum(examples.classes.values()) >= _EXPECTED_ROWS:
        return True
    rows_without = 0
    has_new = False
    for day in reversed(_classes_by_day(examples)):
        if name in day:
            break
        rows_without += sum(day.values())
        has_new |= any(other in day for other in new)
    return has_new and _steady_share(name, baseline) * rows_without >= _EXPECTED_ROWS


def _steady_share(name: str, baseline: ExamplesSummary) -> float:
    """Return a class's share of the rows since the day on which it first appears, or 0 if it comes and goes."""
    days = list(dropwhile(lambda day: name not in day, _classes_by_day(baseline)))
    counts = [day[name] for day in days if name in day]
    if not days or len(counts) < _STEADY_SHARE_OF_DAYS * len(days):
        return 0
    return sum(counts) / sum(sum(day.values()) for day in days)


def _classes_by_day(examples: ExamplesSummary) -> list[Mapping[str, int]]:
    label = examples.columns.label.name
    days = (examples.recent[day].columns for day in sorted(examples.recent))
    return [columns[label].categories for columns in days if label in columns]
