"""A first spec, from a look at the data. Each guess is written down with its reason, for a person to check."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.commands.preview import Look, look_at, usable_rows
from nighttrain.errors import DataError, counted, listing
from nighttrain.features.boxes import BoxesType
from nighttrain.features.category import CategoryType
from nighttrain.features.date import DateType
from nighttrain.features.registry import any_bulky, type_of, without_bulky
from nighttrain.features.schema import Column, fold
from nighttrain.ingest.inference.survey import no_such_column
from nighttrain.ingest.readers.tables.grid import GENERATED_NAME
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.validation.leaks import label_in_disguise, looks_like_id

_LABEL_NAME = re.compile(r"(^|[ _/])(label|target|class|outcome)$|^y$")
_MOST_NUMBERED_CLASSES = 20
_MOST_DROPPED = 20
_SAMPLE_CELLS = 5_000_000
_DAY_IN_PATH = re.compile(r"(?<!\d)(?:19|20)\d\d([-_/]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])(?!\d)")


def pipeline_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    return re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[:200] or "pipeline"


def propose_spec(data: Path, label_name: str | None, output: Path) -> str:
    look = look_at(data, label_name)
    first = look.surveyed[0][0]
    rows = _sample(look)
    label = _label(look, rows, label_name or first.label_column)
    label, why = _as_meant(label, rows[label.name])
    if rows[label.name].null_count == len(rows) and first.label_column:
        task = next(name for name, keys in TASK_KEYS.items() if keys.label_is_optional)
        why = "the images have neither class folders nor annotations"
    else:
        task = next(name for name, keys in TASK_KEYS.items() if keys.label_type == label.type)
    source, dated = _source(look, data, output)

    lines = [
        _line("name", pipeline_name(output), "names the DAG, and this pipeline's part of the store"),
        _line("task", task, why),
        _line("schedule", "0 2 * * *", "every night at 02:00 UTC; null for manual runs only"),
        "data:",
        _line("  source", source, "one partition for each day" if dated else None),
    ]
    if look.columns[0].name == GENERATED_NAME.format(1):
        lines.append(
            _line("  columns", [column.name for column in look.columns], "there is no header: give them real names")
        )
    if not first.label_column:
        lines.append(
            _line(
                "  label",
                label.name,
                "the column to predict" if label_name else "a guess: is this the column to predict?",
            )
        )
    features = [column for column in look.columns if column.name != label.name]
    if any_bulky(features):
        others = [column.name for column in without_bulky(features)]
        lines += (
            [_line("  drop", others, "to let the model see any beside the image, move it to with_image")]
            if others
            else []
        )
    else:
        lines += _table_keys(rows, features, label, dated)
    return "\n".join(lines) + "\n"


def _as_meant(label: Column, cells: pa.Array) -> tuple[Column, str]:
    """A few whole numbers are classes. With the reason."""
    values = sorted(type_of(label).class_names(cells).drop_null().unique().to_pylist())
    if label.type == BoxesType.name:
        return label, f"the images have boxes of {listing(values, 4)}"
    few = label.whole and len(values) <= min(_MOST_NUMBERED_CLASSES, max(2, len(cells) / 5))
    why = f"the label has {counted(len(values), 'value')}"
    if type_of(label).is_numeric and not few:
        return label, why
    return label.model_copy(update={"type": CategoryType.name}), f"{why}: {listing(values, 4)}"


def _table_keys(rows: pa.RecordBatch, features: list[Column], label: Column, dated: bool) -> Iterator[str]:
    distinct = {column.name: pc.count_distinct(rows[column.name]).as_py() for column in features}
    ids = [column for column in features if _is_id(rows[column.name], column, distinct[column.name], dated)]
    key = next((column for column in ids if distinct[column.name] < 0.9 * len(rows)), None)
    labelled = rows.filter(rows[label.name].is_valid())
    others = tuple(column for column in features if column not in ids)
    leaks = [
        name for names in label_in_disguise(labelled[:: 1 + len(labelled) // 3000], others, label) for name in names
    ]
    reasons = {
        "ids": [column.name for column in ids if column != key],
        "constant": [c.name for c in features if distinct[c.name] + bool(rows[c.name].null_count) <= 1],
    }
    reasons = {why: names for why, names in reasons.items() if len(names) <= _MOST_DROPPED}
    dropped = [name for names in reasons.values() for name in names]
    if dropped and len(dropped) + bool(key) < len(features):
        yield _line(
            "  drop", dropped, "; ".join(f"{why}: {listing(names, 4)}" for why, names in reasons.items() if names)
        )
    if leaks:
        yield f"  # Check {listing(leaks)}: the label follows from that. If it is not known in use, add it to drop."
    if key and len(features) > 1:
        yield _line("  split", {"key": key.name}, "rows of one id stay in one split, so that the score is honest")
    if dates := [] if dated else [column.name for column in features if column.type == DateType.name]:
        yield _line("  # date_column", dates[0], "with it, a run reads no row after its data date")
    if dates or dated:
        yield _line("  # window_days", 90, "train on the last 90 days only")


def _is_id(values: pa.Array, column: Column, distinct: int, dated: bool) -> bool:
    if not (column.whole or type_of(column).is_categorical) or distinct < 20:
        return False
    counts = values.drop_null().value_counts().field("counts")
    span = pc.max(values).as_py() - pc.min(values).as_py() if column.whole else 0
    # Each value as often as any other: once in a table, or once in each day's snapshot.
    even = pc.max(counts).as_py() == pc.min(counts).as_py() and (dated or pc.max(counts).as_py() == 1)
    return looks_like_id(column.name) or (even and distinct >= 30 and span < 2 * distinct)


def _sample(look: Look) -> pa.RecordBatch:
    share = max(1000, _SAMPLE_CELLS // len(look.columns) // len(look.surveyed))
    names = [column.name for column in without_bulky(look.columns)]
    rows = pa.concat_batches([next(usable_rows(readable))[0].select(names)[:share] for readable in look.readables()])
    if not len(rows) or len(look.columns) < 2:
        raise DataError(f"{look.surveyed[0][0].name}: expected rows with a label and at least one other column.")
    return rows


def _label(look: Look, rows: pa.RecordBatch, name: str | None) -> Column:
    """The one asked for; else the last that is named like a label; else the last that varies, dates aside."""
    columns = {fold(column.name): column for column in without_bulky(look.columns)}
    if name and fold(name) not in columns:
        raise no_such_column("--label", name, look.surveyed[0][0], [column.name for column in look.columns])
    varied = [key for key, column in columns.items() if pc.count_distinct(rows[column.name]).as_py() > 1]
    if not (name or varied):
        raise DataError(f"{look.surveyed[0][0].name}: no column has two different values, so none can be the label.")
    undated = [key for key in varied if columns[key].type != DateType.name]
    return columns[fold(name) if name else [*varied, *undated, *filter(_LABEL_NAME.search, varied)][-1]]


def _source(look: Look, data: Path, output: Path) -> tuple[str, bool]:
    """The path from the spec's folder; with {date} in it, if the files below are named by day."""
    root, home = data.absolute(), output.absolute().parent
    inside = root.is_relative_to(home.parent) and home.parent != home.parent.parent
    source = Path(os.path.relpath(root, home) if inside or root.is_relative_to(home) else root)
    patterns = set()
    for found, _ in look.surveyed:
        below = found.path.relative_to(root).as_posix() if found.path.is_relative_to(root) else ""
        if not (day := _DAY_IN_PATH.search(below)):
            return source.as_posix(), False
        mark = "{date}" if day[1] == "-" else f"{{date:%Y{day[1]}%m{day[1]}%d}}"
        patterns.add(below[: day.start()] + mark + below[day.end() :].partition("/")[0])
    return ((source / patterns.pop()).as_posix(), True) if len(patterns) == 1 else (source.as_posix(), False)


def _line(key: str, value: object, comment: str | None = None) -> str:
    text = f"{key}: {_yaml(value)}"
    return f"{text:<36}  # {comment}" if comment else text


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(inner)}" for key, inner in value.items()) + "}"
    plain = re.fullmatch(r"[\w./][\w./-]*", str(value)) and str(value).lower() != "null"
    return str(value) if plain else json.dumps(value, ensure_ascii=False)
