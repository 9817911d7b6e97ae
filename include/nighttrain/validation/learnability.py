"""What can be known before training: that the test rows cannot judge a model, or that there is nothing to learn."""

from collections.abc import Iterator

import numpy as np

from nighttrain.errors import counted, listing, quote
from nighttrain.features.registry import type_of
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, rows_of
from nighttrain.ingest.selection import Selection
from nighttrain.ingest.splits import BLANK_KEY
from nighttrain.validation.findings import Finding
from nighttrain.validation.leaks import is_id

_SMALLEST_LARGE_GROUP = 20


def untested_classes(examples: ExamplesArtifact, by_time: bool) -> Iterator[Finding]:
    summary, label = examples.summary, examples.summary.columns.label
    if not summary.classes:
        return
    tested = set()
    for rows in rows_of(examples, "test", [label]):
        tested |= set(type_of(label).class_names(rows[label.name]).unique().to_pylist())
    absent = [name for name in summary.classes if name not in tested]
    if not absent:
        return
    effect = "so the gate cannot tell how well the model recognises it"
    if len(tested) < 2:
        effect = "and with one class left the gate can hardly pass any model"
    cure = "Raise data.split.test_days" if by_time else "Raise data.split.test"
    message = (
        f"The test split ({counted(summary.rows['test'], 'row')}) has no row of the class {listing(absent)} in "
        f"{quote(label.name)}, {effect}. {cure} or, if the test rows have files of their own, add such rows there."
    )
    yield Finding(kind="advice", message=message)


def lopsided_test_split(examples: ExamplesArtifact) -> Iterator[Finding]:
    """Rows with one split key stay together, so a single key can fill much of the test split, or all of it."""
    keys, counts = np.unique(Selection.of_split(examples, "test").identities["key"], return_counts=True)
    largest, total, key = int(counts.max()), int(counts.sum()), examples.summary.split_key
    if largest < max(_SMALLEST_LARGE_GROUP, total / 2):
        return
    if keys[counts.argmax()] == BLANK_KEY:
        alike, cure = "have no value in any feature", "Correct or remove those rows upstream."
    elif key:
        alike, cure = f"have the same {quote(key)}", "Raise data.split.test, or give a data.test_source."
    else:
        alike, cure = "belong together, as copies or as parts of one recording", "Raise data.split.test."
    message = f"{largest:,} of the {total:,} test rows {alike}, so the scores say little about other rows. {cure}"
    yield Finding(kind="advice", message=message)


def only_ids(summary: ExamplesSummary) -> Iterator[Finding]:
    """Report features that are all ids. If they are names that never occur twice, training would be in vain."""
    features = summary.columns.features
    if not all(column.name in summary.train.columns and is_id(summary, column) for column in features):
        return
    hopeless = all(set(summary.overall.columns[column.name].categories.values()) == {1} for column in features)
    message = (
        f"The model would see only {listing(column.name for column in features)}, which looks like an id, and an id "
        "says nothing about a new row. If it names image files, give their folder as data.images. Otherwise add "
        "columns to learn from, or check data.drop."
    )
    yield Finding(kind="broken" if hopeless else "advice", message=message)
