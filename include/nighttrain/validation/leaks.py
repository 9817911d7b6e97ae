"""Detecting leakage, which makes a model look better than it is, and columns that it cannot learn from."""

import re
from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import counted, listing, quote
from nighttrain.features.category.booleans import synonyms
from nighttrain.features.category.class_names import merge_spellings
from nighttrain.features.image import has_images
from nighttrain.features.image.traits import THUMBNAILS
from nighttrain.features.registry import type_of, without_bulky
from nighttrain.features.schema import Column
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, identities, sample_of, shards, table_of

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
        yield from _near_duplicate_images(examples)
    yield from _on_both_sides(examples)
    # The other checks need one value for each row, with statistics under the column's own name.
    features = tuple(column for column in summary.columns.features if column.name in summary.train.columns)
    if not features:
        return
    constant = [c.name for c in features if _is_constant(summary, c)]
    if constant:
        yield f"These columns are constant or empty, so they are of no use: {listing(constant)}. Add them to data.drop."
    for column in features:
        yield from _similar_spellings(column.name, summary.train.columns[column.name].categories)
        if len(summary.columns.features) > 1 and is_id(summary, column):
            yield from _id_advice(examples, column)
    sample_size = int(np.clip(_SAMPLE_CELLS // len(features), 200, 3000))
    rows = sample_of(examples, "train", without_bulky(summary.columns.columns), sample_size)
    for names in leaking_columns(rows, features, summary.columns.label):
        yield (
            f"{listing(names)} {'gives' if len(names) == 1 else 'together give'} the label away, which suggests "
            "leakage. If that is not known at prediction time, add it to data.drop. Otherwise the model will score "
            "well in tests and fail in use."
        )


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_id(summary: ExamplesSummary, column: Column) -> bool:
    """Return whether the column is an id: it is named like one and varied, or never repeats within a partition."""
    seen = summary.overall.columns[column.name]
    if not (column.whole or type_of(column).is_categorical) or seen.count < 30:
        return False
    parts = [part.columns[column.name] for part in (*summary.recent.values(), *summary.undated.values()) if part.rows]
    looks_sequential = type_of(column).is_categorical or seen.maximum - seen.minimum < 2 * seen.count
    unique = max(part.count for part in parts) >= 30 and not any(part.repeats for part in parts)
    distinct = len(seen.categories) if seen.categories else len(set(seen.quantiles))
    return (unique and looks_sequential) or (looks_like_id(column.name) and distinct >= 20)


def leaking_columns(rows: pa.RecordBatch, features: tuple[Column, ...], label: Column) -> Iterator[list[str]]:
    """Yield the columns that leak the label, either alone or, for a regression, as a weighted sum."""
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
    """Return whether rows that are neighbours in this column nearly always have the same label."""
    order = np.lexsort([np.random.default_rng(0).random(len(values)), values])
    values, ordered = values[order], truth[order]
    pairs = values[1:] == values[:-1] if type_of(column).is_categorical else np.ones(len(values) - 1, bool)
    if pairs.mean() < 0.5 or not np.ptp(truth):
        return False
    if type_of(label).is_numeric:
        return bool(np.mean(np.diff(ordered)[pairs] ** 2) / 2 < 0.005 * truth.var())
    by_chance = 1 - np.square(np.unique(truth, return_counts=True)[1] / len(truth)).sum()
    changes = np.count_nonzero(np.diff(ordered)[pairs])
    if not type_of(column).is_categorical:  # Even a perfect predictor changes once at each boundary between classes.
        changes -= len(np.unique(truth)) - 1
    return bool(by_chance * pairs.sum() >= 20 and changes <= 0.01 * by_chance * pairs.sum())


def _is_constant(summary: ExamplesSummary, column: Column) -> bool:
    seen = summary.train.columns[column.name]
    one_value = len(seen.categories) == 1 if seen.categories else seen.minimum == seen.maximum
    return not seen.count or (one_value and not seen.missing)


def _similar_spellings(column: str, categories: Mapping[str, int]) -> Iterator[str]:
    if len(categories) <= _FEW_CATEGORIES and (similar := merge_spellings(categories, ())):
        pairs = ", ".join(f"{quote(rare)} and {quote(common)}" for rare, common in list(similar.items())[:3])
        yield f"In column {quote(column)}, {pairs} are different categories. If they mean the same, spell them alike."
    elif len(categories) <= _FEW_CATEGORIES and (groups := synonyms([categories], ())):
        yield f"In column {quote(column)}, {listing(groups[0])} are different categories. Spell yes and no in one way."


def _id_advice(examples: ExamplesArtifact, column: Column) -> Iterator[str]:
    train = sample_of(examples, "train", [column], 100_000)[0]
    test = sample_of(examples, "test", [column], 5000)[0]
    shared = pc.mean(pc.is_in(test.drop_null(), train)).as_py() or 0
    if shared > 0.05 and not examples.summary.split_key:
        yield (
            f"{quote(column.name)} looks like an id, and {shared:.0%} of the test rows have one that the training rows "
            "have too, so the score may be too optimistic. To keep each id in one split, name it as data.split.key."
        )
    elif shared <= 0.05:
        yield (
            f"{quote(column.name)} looks like an id, from which a model cannot learn. Name it as data.id to have it "
            "copied into predictions, or add it to data.drop."
        )


def _on_both_sides(examples: ExamplesArtifact) -> Iterator[str]:
    """Warn of recordings or people that have both training and test rows."""
    schema = examples.summary.columns
    for column in (column for column in schema.carried if column.name in schema.kept_apart):
        train, test = (table_of(examples, split, [column])[0].drop_null().unique() for split in ("train", "test"))
        if shared := test.filter(pc.is_in(test, train)).to_pylist():
            yield (
                f"{quote(column.name)} has {counted(len(shared), 'value')} in both the training and the test rows: "
                f"{listing(sorted(map(str, shared)), 5)}. The score may then be too optimistic for a new one. To keep "
                "each on one side, name that column as data.split.key, with a split by hash."
            )


def _repeated_days(examples: ExamplesArtifact) -> Iterator[str]:
    """Warn about cumulative exports, whose repeated rows a time split would take for new ones."""
    train, test = identities(examples, "train"), identities(examples, "test")
    if not test["day"].any():
        return
    known = np.unique(train["id"])
    repeated = np.isin(test["id"], known).mean()
    if repeated > 0.5 and len(known) > np.unique(train["day"], return_counts=True)[1].max() / 2:
        yield (
            f"{repeated:.0%} of the test rows repeat a row of an earlier day, so the score may be too optimistic. "
            "If each day's file holds the days before it too, read only the newest, or use data.split.by: hash."
        )


def _near_duplicate_images(examples: ExamplesArtifact) -> Iterator[str]:
    train = np.concatenate([np.load(path) for path in shards(examples, "train", THUMBNAILS)])
    test = np.concatenate([np.load(path) for path in shards(examples, "test", THUMBNAILS)])
    test = test[:: 1 + len(test) // 500].astype(np.float32)
    nearest = np.full(len(test), np.inf)
    for first in range(0, len(train), 20_000):
        others = train[first : first + 20_000].astype(np.float32)
        squares = np.square(test).sum(1)[:, None] + np.square(others).sum(1) - 2 * test @ others.T
        nearest = np.minimum(nearest, squares.min(1))
    # The limit scales with the image's own contrast. Otherwise all faint images would count as duplicates.
    duplicates = nearest / test.shape[1] < np.minimum(_NEAR_GREY_LEVELS, 0.05 * test.std(1)) ** 2
    if duplicates.mean() > 0.02:
        yield (
            f"{duplicates.mean():.0%} of the test images have a near duplicate among the training images, so the score "
            "may be too optimistic. Remove the duplicates, or keep them in one split with a file name pattern in "
            "data.split.key."
        )


def _rare_classes(summary: ExamplesSummary) -> Iterator[str]:
    trained = summary.train.columns[summary.columns.label.name].categories
    if rare := [name for name in summary.classes if trained.get(name, 0) < 5]:
        yield (
            f"The label {quote(summary.columns.label.name)} has {counted(len(rare), 'value')} with fewer than "
            f"5 training rows, too few to learn or to evaluate: {listing(rare)}. "
            "Add more rows, or correct the values if they are typos."
        )
