"""Gathering a row's several labels into one cell, from any of the three ways in which files hold them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError, listing, quote, suggestion
from nighttrain.features.category.booleans import yes_or_no
from nighttrain.features.category.parsing import parse_categories
from nighttrain.features.cells import as_text
from nighttrain.features.labels import SEPARATOR
from nighttrain.features.schema import by_folded, fold
from nighttrain.ingest.readers import Source, UnreadRow
from nighttrain.ingest.readers.base import RawBatch
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.tasks import TASK_KEYS


def with_label_sets(settings: IngestSettings, source: Source, batch: RawBatch) -> RawBatch:
    """Return the batch with one column for its labels. A batch with one label a row is returned as it is."""
    data, label = settings.data, settings.data.label or source.label_column
    is_for_prepare = data.prepare and not source.is_prepared
    if not label or is_for_prepare or not TASK_KEYS[settings.task].takes_several_labels:
        return batch
    present = by_folded(batch.columns)
    if data.label_columns:
        return _from_flags(settings, source, batch, label) if present.keys() & map(fold, data.label_columns) else batch
    if fold(label) in batch.source_info.nesting.lengths:
        return _from_list(batch, label)
    if data.label_separator and fold(label) in present:
        cells = pc.replace_substring(as_text(batch.column(label)), data.label_separator, SEPARATOR)
        return _replaced(batch, [label], present[fold(label)], cells)
    return batch


def _from_list(batch: RawBatch, label: str) -> RawBatch:
    """The readers have flattened the list into the columns `label_0`, `label_1` and so on."""
    places = {
        int(match[1]): name
        for name in batch.columns
        if (match := re.fullmatch(rf"{re.escape(fold(label))}_(\d+)", fold(name)))
    }
    parts = [places[place] for place in sorted(places)]
    columns = [parse_categories(batch.column(name), literal=True).to_pylist() for name in (*parts, label)]
    rows = ([item for item in items if item is not None] for items in zip(*columns, strict=True))
    cells = pa.array([SEPARATOR.join(_named(items)) for items in rows], pa.string())
    return _replaced(batch, [*parts, label], label, cells)


def _named(items: list[str]) -> list[str]:
    """A list such as [0, 1, 0, 1] has a flag for each class, since a list of class numbers would repeat none."""
    are_flags = set(items) <= {"true", "false"} or (len(items) > 2 and set(items) <= {"0", "1"})
    return [str(index) for index, item in enumerate(items) if item in ("1", "true")] if are_flags else items


def _from_flags(settings: IngestSettings, source: Source, batch: RawBatch, label: str) -> RawBatch:
    """Each class has a column of its own, which says yes or no. An empty cell says no."""
    names, present = settings.data.label_columns, by_folded(batch.columns)
    if (absent := [name for name in names if fold(name) not in present]) and not source.sparse:
        raise DataError(
            f"{source.name}: data.label names {quote(absent[0])}, and there is no such column."
            f"{suggestion(absent[0], batch.columns)} The columns are {listing(batch.columns, 30)}."
        )
    chosen, unread = [], {}
    for name in names:
        flags = parse_categories(batch.column(name), settings.data.missing).fill_null("no").dictionary_encode()
        meanings = [yes_or_no(flag) for flag in flags.dictionary.to_pylist()]
        chosen.append(pa.array([name if meaning else None for meaning in meanings], pa.string()).take(flags.indices))
        for row in np.flatnonzero(np.array([meaning is None for meaning in meanings])[flags.indices]).tolist():
            reason = f"expected yes or no, such as 1 or 0, in column {quote(name)}, got {quote(flags[row].as_py())}."
            unread[row] = UnreadRow(int(batch.positions[row]), reason)
    cells = pc.binary_join_element_wise(*chosen, SEPARATOR, null_handling="replace")
    usable = ~np.isin(np.arange(len(batch)), list(unread))
    return _replaced(batch, names, label, cells).where(usable, [*batch.unread, *unread.values()])


def _replaced(batch: RawBatch, parts: Sequence[str], label: str, cells: pa.Array) -> RawBatch:
    gone = set(map(fold, parts))
    columns = {name: values for name, values in batch.columns.items() if fold(name) not in gone}
    info = replace(batch.source_info, has_label_sets=True)
    return replace(batch, columns=columns | {label: cells}, source_info=info)
