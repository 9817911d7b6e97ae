"""Columns and splits that would make a model look better than it is, or that it can learn nothing from."""

import re
from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import counted, listing, quote
from nighttrain.features.category.class_names import merge_spellings
from nighttrain.features.image import has_images
from nighttrain.features.image.traits import THUMBNAILS
from nighttrain.features.registry import type_of, without_bulky
from nighttrain.features.schema import Column
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, identities, sample_of, shards

_SAMPLE_CELLS = 60_000
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid|guid|key)$)|[a-z](Id|ID)$")
_FEW_CATEGORIES = 200
_NEAR_GREY_LEVELS = 1.5


def advice(examples: ExamplesArtifact) -> Iterator[str]:
    summary = examples.summary
    if summary.columns.labelled:
        yield from _rare_classes(summary)
    yield from _repeated_days(examples)
    if has_images(summary.columns):
        yield from _near_copies(examples)
    # The other checks need one value for each row, with statistics under the column's own name.
    features = tuple(column for column in summary.columns.features if column.name in summary.train.columns)
    if not features:
        return
    constant = [c.name for c in features if _is_constant(summary, c)]
    if constant:
        yield f"Constant or empty, so of no use to the model: {listing(constant)}. Name them in data.drop."
    for column in features:
        yield from _twin_spellings(column.name, summary.train.columns[column.name].categories)
        if len(features) > 1 and is_id(summary, column):
            yield from _about_id(examples, column)
    rows = sample_of(
        examples,
        "train",
        without_bulky(summary.columns.columns),
        int(np.clip(_SAMPLE_CELLS // len(features), 200, 3000)),
    )
    for names in label_in_disguise(rows, features, summary.columns.label):
        yield (
            f"{listing(names)} {'gives' if len(names) == 1 else 'together give'} the label away. If that is not known "
            "when the model is used, name it in data.drop: the model will score well here and fail there."
        )


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_id(summary: ExamplesSummary, column: Column) -> bool:
    """Named like one and varied, or without a single repeat within a day or a file."""
    seen = summary.overall.columns[column.name]
    if not (column.whole or type_of(column).is_categorical) or seen.count < 30:
        return False
    parts = [part.columns[column.name] for part in (*summary.recent.values(), *summary.undated.values()) if part.rows]
    counter = type_of(column).is_categorical or seen.maximum - seen.minimum < 2 * seen.count
    unique = max(part.count for part in parts) >= 30 and not any(part.repeats for part in parts)
    distinct = len(seen.categories) if seen.categories else len(set(seen.quantiles))
    return (unique and counter) or (looks_like_id(column.name) and distinct >= 20)


def label_in_disguise(rows: pa.RecordBatch, features: tuple[Column, ...], label: Column) -> Iterator[list[str]]:
    """Find the columns that give the label away, alone or, for a regression, as a weighted sum."""
    truth = type_of(label).as_numbers(rows[label.name])
    if len(rows) < 50 or truth is None:
        return
    as_numbers = {column: type_of(column).as_numbers(rows[column.name]) for column in features}
    numbers = {column: values for column, values in as_numbers.items() if values is not None}
    found = [column.name for column, values in numbers.items() if _predicts(values, column, truth, label)]
    yield from ([name] for name in found)
    numeric = [column for column in numbers if type_of(column).is_numeric]
    if not found and type_of(label).is_numeric and 1 < len(numeric) < len(rows) / 5:
        matrix = np.stack([numbers[column] for column in numeric], axis=1)
        matrix = (matrix - matrix.mean(0)) / np.where(matrix.std(0), matrix.std(0), 1)
        weights = np.linalg.lstsq(matrix, truth - truth.mean())[0]
        if (matrix @ weights + truth.mean() - truth).var() < 1e-6 * truth.var():
            matters = np.abs(weights) > 1e-3 * truth.std()
            yield [column.name for column in compress(numeric, matters)]


def _predicts(values: np.ndarray, column: Column, truth: np.ndarray, label: Column) -> bool:
    """Whether rows that are neighbours in this column nearly always have the same label."""
    order = np.lexsort([np.random.default_rng(0).random(len(values)), values])
    values, ordered = values[order], truth[order]
    pairs = values[1:] == values[:-1] if type_of(column).is_categorical else np.ones(len(values) - 1, bool)
    if pairs.mean() < 0.5 or not np.ptp(truth):
        return False
    if type_of(label).is_numeric:
        return bool(np.mean(np.diff(ordered)[pairs] ** 2) / 2 < 0.005 * truth.var())
    by_chance = 1 - np.square(np.unique(truth, return_counts=True)[1] / len(truth)).sum()
    changes = np.count_nonzero(np.diff(ordered)[pairs]) - (len(np.unique(truth)) - 1) * (
        not type_of(column).is_categorical
    )
    return bool(by_chance * pairs.sum() >= 20 and changes <= 0.01 * by_chance * pairs.sum())


def _is_constant(summary: ExamplesSummary, column: Column) -> bool:
    seen = summary.train.columns[column.name]
    one_value = len(seen.categories) == 1 if seen.categories else seen.minimum == seen.maximum
    return not seen.count or (one_value and not seen.missing)


def _twin_spellings(column: str, categories: Mapping[str, int]) -> Iterator[str]:
    if len(categories) <= _FEW_CATEGORIES and (twins := merge_spellings(categories, ())):
        pairs = ", ".join(f"{quote(rare)} and {quote(common)}" for rare, common in list(twins.items())[:3])
        yield f"In column {quote(column)}, {pairs} are different categories. If they mean the same, spell them alike."


def _about_id(examples: ExamplesArtifact, column: Column) -> Iterator[str]:
    train, test = (
        sample_of(examples, split, [column], size)[0] for split, size in (("train", 100_000), ("test", 5000))
    )
    shared = pc.mean(pc.is_in(test.drop_null(), train)).as_py() or 0
    if shared > 0.05 and not examples.summary.split_key:
        yield (
            f"{quote(column.name)} looks like an id, and {shared:.0%} of the test rows have one that the training rows "
            "have too, so the score may flatter the model. To keep each id in one split, name it as data.split.key."
        )
    elif shared <= 0.05:
        yield f"{quote(column.name)} looks like an id, from which a model cannot learn. Name it in data.drop."


def _repeated_days(examples: ExamplesArtifact) -> Iterator[str]:
    """A time split takes equal values on a later day for a new row. In a cumulative export they are the old one."""
    train, test = identities(examples, "train"), identities(examples, "test")
    if not test["day"].any():
        return
    known = np.unique(train["id"])
    repeated = np.isin(test["id"], known).mean()
    if repeated > 0.5 and len(known) > np.unique(train["day"], return_counts=True)[1].max() / 2:
        yield (
            f"{repeated:.0%} of the test rows repeat a row of an earlier day, so the score may flatter the model. "
            "If each day's file holds the days before it too, read only the newest, or use data.split.by: hash."
        )


def _near_copies(examples: ExamplesArtifact) -> Iterator[str]:
    train, test = (np.concatenate([np.load(f) for f in shards(examples, s, THUMBNAILS)]) for s in ("train", "test"))
    test = test[:: 1 + len(test) // 500].astype(np.float32)
    nearest = np.full(len(test), np.inf)
    for first in range(0, len(train), 20_000):
        others = train[first : first + 20_000].astype(np.float32)
        squares = np.square(test).sum(1)[:, None] + np.square(others).sum(1) - 2 * test @ others.T
        nearest = np.minimum(nearest, squares.min(1))
    # Against the picture's own contrast, or all faint pictures would count as copies of each other.
    copies = nearest / test.shape[1] < np.minimum(_NEAR_GREY_LEVELS, 0.05 * test.std(1)) ** 2
    if copies.mean() > 0.02:
        yield (
            f"{copies.mean():.0%} of the test images have a near copy among the training images, so the score may "
            "flatter the model. Remove the copies, or keep them in one split by a file name pattern in data.split.key."
        )


def _rare_classes(summary: ExamplesSummary) -> Iterator[str]:
    trained = summary.train.columns[summary.columns.label.name].categories
    if rare := [name for name in summary.classes if trained.get(name, 0) < 5]:
        yield (
            f"{counted(len(rare), 'label value')} of {quote(summary.columns.label.name)} stand in fewer than "
            f"5 training rows, too few to learn or to judge: {listing(rare)}. "
            "Add rows of them, or correct them if they are slips."
        )
