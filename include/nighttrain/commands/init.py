"""Proposing a first spec from the data. Each guess is written with its reason, for a person to check."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.commands.init_series import FoundSeries, find_series
from nighttrain.commands.init_trial import try_spec
from nighttrain.commands.preview import ScannedFiles, scan_files, usable_rows
from nighttrain.errors import DataError, SpecError, counted, listing, quote
from nighttrain.features.boxes import BoxesType
from nighttrain.features.category import CategoryType
from nighttrain.features.date import DateType
from nighttrain.features.image import IMAGE_COLUMN
from nighttrain.features.labels import SEPARATOR
from nighttrain.features.registry import any_bulky, type_of, without_bulky
from nighttrain.features.schema import Column, fold
from nighttrain.features.text import TextType
from nighttrain.ingest.inference.profiling import no_such_column
from nighttrain.ingest.readers import is_table_name
from nighttrain.ingest.readers.tables.layout import GENERATED_NAME
from nighttrain.ingest.sources.files import files_under
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.validation.leaks import leaking_columns, looks_like_id

_LABEL_NAME = re.compile(r"(^|[ _/])(label|target|class|outcome)$|^y$")
_TIME_NAME = re.compile(r"(t|time|timestamp|seconds|millis|elapsed)([ _].*)?")
_RECORDING_NAME = re.compile(r"recording|session|trial|subject|user|person")
_FEWEST_READINGS_OF_A_LABEL = 100
_LABEL_SEPARATORS = (";", "|", ",", " ")
_MAX_NUMBERED_CLASSES = 20
_MAX_DROPPED = 20
_SAMPLE_CELLS = 5_000_000
_DAY_IN_PATH = re.compile(r"(?<!\d)(?:19|20)\d\d([-_/]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])(?!\d)")


def pipeline_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    return re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[:200] or "pipeline"


def propose_spec(data: Path, label_name: str | None, output: Path) -> str:
    """Return the text of a spec for the data. Raise DataError instead if a run of it would stop."""
    data = _labelled_table_in(data) or data
    scanned = scan_files(data, label_name)
    text = _draft(scanned, data, label_name, output)
    try:
        try_spec(text, output, scanned)
    except (DataError, SpecError) as error:
        raise DataError(
            f"No spec was written, because a run of it would stop. {error}\n\nThe draft was:\n{text}"
        ) from None
    return text


def _labelled_table_in(folder: Path) -> Path | None:
    """Return the one table with labels in a competition's folder, whose other tables are for submitting answers."""
    tables = [file for file in folder.glob("*") if is_table_name(file.name)]
    labelled = [file for file in tables if not re.search("test|submission", file.name, re.IGNORECASE)]
    is_competition = any("submission" in file.name.lower() for file in tables)
    return labelled[0] if is_competition and len(labelled) == 1 else None


def _draft(scanned: ScannedFiles, data: Path, label_name: str | None, output: Path) -> str:
    first = scanned.profiled[0][0]
    rows = _sample(scanned)
    label = _choose_label(scanned, rows, label_name or first.label_column)
    features = [column for column in scanned.columns if column.name != label.name]
    series = None if any_bulky(features) else find_series(rows, features, label)
    if series and series.is_likely_for_forecasting:
        return _forecasting_draft(series, label.name, _source(scanned, data, output), output)
    label, reason = _infer_label_type(label, rows[label.name])
    separator = _label_separator(rows[label.name]) if label.type == CategoryType.name else None
    if mark := separator or (SEPARATOR if scanned.profiled[0][1].has_label_sets else None):
        classes = {name.strip() for cell in rows[label.name].drop_null().to_pylist() for name in cell.split(mark)} - {
            ""
        }
        reason = f"each row has some of {counted(len(classes), 'label')}: {listing(sorted(classes), 4)}"
    if first.label_column and label.type != BoxesType.name and pc.count_distinct(rows[label.name]).as_py() < 2:
        if IMAGE_COLUMN not in scanned.columns:
            raise DataError(
                f"{data}: the files have no labels. Put them in one folder for each class, or give a table."
            )
        _refuse_unread_labels(data)
        task = next(name for name, keys in TASK_KEYS.items() if keys.label_is_optional)
        reason = "the images have neither class folders nor annotations"
    else:
        task = next(name for name, keys in TASK_KEYS.items() if keys.label_type == label.type)
    if label.type == CategoryType.name and not first.label_column and pc.count_distinct(rows[label.name]).as_py() < 2:
        raise DataError(
            f"{first.name}: the label {quote(label.name)} needs at least two different values. Check --label."
        )
    source, dated = _source(scanned, data, output)

    lines = _first_lines(output, task, reason, source, dated)
    if scanned.columns[0].name == GENERATED_NAME.format(1):
        names = [column.name for column in scanned.columns]
        lines.append(_line("  columns", names, "there is no header: give them real names"))
    if not first.label_column:
        comment = "the column to predict" if label_name else "a guess: is this the column to predict?"
        lines.append(_line("  label", label.name, comment))
    if separator:
        lines.append(_line("  label_separator", separator, "a cell may hold several labels"))
    if any_bulky(features):
        others = [column.name for column in without_bulky(features)]
        if others:
            advice = "to use one of these together with the image, move it to with_image"
            lines.append(
                _line("  drop", others, advice if IMAGE_COLUMN in features else "the model hears only the audio")
            )
    else:
        lines += _windows_hint(rows, features, label)
        lines += _table_keys(rows, features, label, dated)
    if series:
        lines.append("# These rows are also time series. To predict the coming steps, see `task: forecasting`.")
    return "\n".join(lines) + "\n"


def _first_lines(output: Path, task: str, reason: str, source: str, dated: bool) -> list[str]:
    return [
        _line("name", pipeline_name(output), "names the DAG, and this pipeline's part of the store"),
        _line("task", task, reason),
        _line("schedule", "0 2 * * *", "every night at 02:00 UTC; null for manual runs only"),
        "data:",
        _line("  source", source, "one partition for each day" if dated else None),
    ]


def _forecasting_draft(found: FoundSeries, label: str, source: tuple[str, bool], output: Path) -> str:
    task = next(name for name, keys in TASK_KEYS.items() if keys.is_over_time)
    lines = _first_lines(output, task, f"each series has one row every {found.frequency}", *source)
    lines += [_line("  label", label, "the column to forecast"), _line("  date_column", found.time)]
    if found.series:
        lines.append(_line("  series", found.series, "these columns name a series"))
    lines += ["forecast:", _line("  horizon", found.horizon, "a guess: how many steps ahead do you need?")]
    if found.others:
        lines.append(_line("  # known", found.others, "keep those that you know in advance, such as a price"))
    return "\n".join(lines) + "\n"


def _refuse_unread_labels(folder: Path) -> None:
    """Images of one class can only train a generator. That is not what is meant if files of labels lie among them."""
    others = [file.name for _, file in files_under([folder]) if file.suffix.lower() in (".json", ".xml")]
    if others:
        raise DataError(
            f"{folder}: the images have no class folders, and no annotation in {listing(others, 3)} could be matched "
            "with one. Expected Pascal VOC, COCO or YOLO annotations, or a CSV table of images and labels. Export the "
            "labels in one of those forms. To generate images instead, give the images' own folder."
        )


def _infer_label_type(label: Column, cells: pa.Array) -> tuple[Column, str]:
    """Return the label with its intended type, and the reason. A few distinct whole numbers count as classes."""
    values = sorted(type_of(label).class_names(cells).drop_null().unique().to_pylist())
    if label.type == BoxesType.name:
        return label, f"the images have boxes of {listing(values, 4)}"
    few = label.whole and len(values) <= min(_MAX_NUMBERED_CLASSES, max(2, len(cells) / 5))
    reason = f"the label has {counted(len(values), 'value')}"
    if type_of(label).is_numeric and not few:
        return label, reason
    return label.model_copy(update={"type": CategoryType.name}), f"{reason}: {listing(values, 4)}"


def _label_separator(labels: pa.Array) -> str | None:
    """Return the mark, if there is one, at which many labels fall into parts that are also labels on their own."""
    distinct = {str(label) for label in labels.drop_null().unique().to_pylist()}
    for mark in _LABEL_SEPARATORS:
        lists = [{part.strip() for part in label.split(mark)} for label in distinct if mark in label]
        if len(lists) >= 2 and sum(parts <= distinct for parts in lists) >= 0.7 * len(lists):
            return mark
    return None


def _table_keys(rows: pa.RecordBatch, features: list[Column], label: Column, dated: bool) -> Iterator[str]:
    distinct = {column.name: pc.count_distinct(rows[column.name]).as_py() for column in features}
    ids = [column for column in features if _is_id(rows[column.name], column, distinct[column.name], dated)]
    key = next((column for column in ids if distinct[column.name] < 0.9 * len(rows)), None)
    unique = [column for column in ids if distinct[column.name] >= 0.9 * len(rows)]
    row_id = max(unique, key=lambda column: looks_like_id(column.name), default=None)
    labelled = rows.filter(rows[label.name].is_valid())
    others = tuple(column for column in features if column not in ids)
    sample = labelled[:: 1 + len(labelled) // 3000]
    leaks = [name for names in leaking_columns(sample, others, label) for name in names]
    reasons = {
        "ids": [column.name for column in ids if column not in (key, row_id)],
        "constant": [c.name for c in features if distinct[c.name] + bool(rows[c.name].null_count) <= 1],
    }
    reasons = {reason: names for reason, names in reasons.items() if len(names) <= _MAX_DROPPED}
    dropped = [name for names in reasons.values() for name in names]
    if all(
        column in ids and type_of(column).is_categorical and distinct[column.name] == len(rows) for column in features
    ):
        raise DataError(
            f"No spec was written: apart from the label there is only {listing(column.name for column in ids)}, which "
            "looks like an id. If it names images, put them in a folder beside the table. Otherwise add columns."
        )
    if row_id and 1 + bool(key) < len(features):
        yield _line("  id", row_id.name, "never a feature; copied into predictions")
    if dropped and len(dropped) + bool(key) + bool(row_id) < len(features):
        yield _line(
            "  drop", dropped, "; ".join(f"{reason}: {listing(names, 4)}" for reason, names in reasons.items() if names)
        )
    if texts := [column.name for column in features if column.type == TextType.name]:
        yield _line("  types", dict.fromkeys(texts, TextType.name), "free text, of which the model reads the words")
    if leaks:
        yield f"  # Check {listing(leaks)} for leakage. If that is not known at prediction time, add it to drop."
    if key and len(features) > 1:
        yield _line("  split", {"key": key.name}, "rows of one id stay in one split, to prevent leakage")
    dates = [] if dated else [column.name for column in features if column.type == DateType.name]
    if dates:
        yield _line("  # date_column", dates[0], "with it, a run reads no row after its data date")
    if dates or dated:
        yield _line("  # window_days", 90, "train on the last 90 days only")


def _windows_hint(rows: pa.RecordBatch, features: list[Column], label: Column) -> Iterator[str]:
    """Sensor readings keep one label for long runs of rows, and have a time."""
    labels = rows[label.name]
    changes = pc.sum(pc.not_equal(labels[1:], labels[:-1])).as_py() or 0
    time = next((column for column in features if _TIME_NAME.fullmatch(fold(column.name))), None)
    if time and changes * _FEWEST_READINGS_OF_A_LABEL < len(rows) and changes >= pc.count_distinct(labels).as_py():
        recording = next((column.name for column in features if _RECORDING_NAME.match(fold(column.name))), None)
        windows = ({"recording": recording} if recording else {}) | {"time": time.name, "length": 128}
        yield _line("  # windows", windows, "if these rows are sensor readings; then remove drop, id and split")


def _is_id(values: pa.Array, column: Column, distinct: int, dated: bool) -> bool:
    if not (column.whole or type_of(column).is_categorical) or distinct < 20:
        return False
    counts = values.drop_null().value_counts().field("counts")
    span = pc.max(values).as_py() - pc.min(values).as_py() if column.whole else 0
    # In an id column, every value is equally frequent: it occurs once in a table, or once in each day's snapshot.
    even = pc.max(counts).as_py() == pc.min(counts).as_py() and (dated or pc.max(counts).as_py() == 1)
    return looks_like_id(column.name) or (even and distinct >= 30 and span < 2 * distinct)


def _sample(scanned: ScannedFiles) -> pa.RecordBatch:
    share = max(1000, _SAMPLE_CELLS // len(scanned.columns) // len(scanned.profiled))
    names = [column.name for column in without_bulky(scanned.columns)]
    rows = pa.concat_batches([next(usable_rows(readable))[0].select(names)[:share] for readable in scanned.readables()])
    if not len(rows) or len(scanned.columns) < 2:
        raise DataError(f"{scanned.profiled[0][0].name}: expected rows with a label and at least one other column.")
    return rows


def _choose_label(scanned: ScannedFiles, rows: pa.RecordBatch, name: str | None) -> Column:
    """Return the label column.

    It is the column that `name` gives, else the last one that is named like a label, else the last one that varies. A
    column of dates or of free text is chosen only if no other varies.
    """
    columns = {fold(column.name): column for column in without_bulky(scanned.columns)}
    if name and fold(name) not in columns:
        source, profile = scanned.profiled[0]
        raise no_such_column("--label", name, source, [column.name for column in scanned.columns], profile.notes)
    varied = [key for key, column in columns.items() if pc.count_distinct(rows[column.name]).as_py() > 1]
    if not (name or varied):
        raise DataError(f"{scanned.profiled[0][0].name}: no column has two different values, so none can be the label.")
    undated = [key for key in varied if columns[key].type not in (DateType.name, TextType.name)]
    named_like_labels = [key for key in varied if _LABEL_NAME.search(key)]
    return columns[fold(name) if name else (named_like_labels or undated or varied)[-1]]


def _source(scanned: ScannedFiles, data: Path, output: Path) -> tuple[str, bool]:
    """Return `data.source` relative to the spec's folder, and whether it has {date} because files are named by day."""
    root, spec_folder = data.absolute(), output.absolute().parent
    inside = root.is_relative_to(spec_folder.parent) and spec_folder.parent != spec_folder.parent.parent
    source = Path(os.path.relpath(root, spec_folder) if inside or root.is_relative_to(spec_folder) else root)
    patterns = set()
    for found, _ in scanned.profiled:
        below = found.path.relative_to(root).as_posix() if found.path.is_relative_to(root) else ""
        day = _DAY_IN_PATH.search(below)
        if not day:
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
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(inner)}" for key, inner in value.items()) + "}"
    plain = re.fullmatch(r"[\w./][\w./-]*", str(value)) and str(value).lower() != "null"
    return str(value) if plain else json.dumps(value, ensure_ascii=False)
