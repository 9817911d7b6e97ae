"""Faults that pass for valid labels where a row may have several labels, or none."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from nighttrain.errors import counted, listing, quote
from nighttrain.features.registry import type_of
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.validation.findings import Finding

_EXPECTED_LABELS = 10
"""A day without labels is suspect if its rows would usually have had this many."""


def broken_label_lists(examples: ExamplesSummary, baseline: ExamplesSummary, known: Sequence[str]) -> Iterator[Finding]:
    """`known` lists the baseline's classes."""
    label = examples.columns.label
    if not type_of(label).has_several_classes:
        return
    if joined := [name for name in examples.classes if name not in known and _is_list_of(name, known)]:
        message = (
            f"The new classes {listing(joined, 3)} look like lists of known ones. If the separator in "
            f"{quote(label.name)} has changed, restore it upstream: all files must use data.label_separator."
        )
        yield Finding(kind="changed", message=message)

    labels_in_a_row = sum(baseline.classes.values()) / baseline.overall.rows
    for day, statistics in examples.recent.items():
        is_new = day > max(baseline.recent, default=date.min)
        if (
            is_new
            and not statistics.columns[label.name].count
            and statistics.rows * labels_in_a_row >= _EXPECTED_LABELS
        ):
            message = (
                f"None of the {counted(statistics.rows, 'row')} of {day} has a label in {quote(label.name)}, so the "
                "model would learn that they have none. If the labels come later, set data.label_delay_days."
            )
            yield Finding(kind="changed", message=message)


def _is_list_of(name: str, known: Sequence[str]) -> bool:
    parts = [part.strip() for part in re.split(r"[,;|/+\t]", name)]
    return len(parts) > 1 and all(part in known for part in parts)
