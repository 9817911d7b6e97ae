"""What can be known before training: that the test rows cannot judge a model, or that there is nothing to learn."""

from collections.abc import Iterator

from nighttrain.errors import counted, listing, quote
from nighttrain.features.registry import type_of
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, rows_of
from nighttrain.validation.findings import Finding
from nighttrain.validation.leaks import is_id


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
