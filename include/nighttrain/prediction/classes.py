"""The classes in a table of predictions: their probabilities, and their names in the label's own type."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from nighttrain.tasks.base.outputs import Outputs, short_floats
from nighttrain.tasks.base.task import Task

_MOST_CLASS_COLUMNS = 100
_LIKELIEST = 5


def probability_column(class_name: str) -> str:
    return f"probability_{class_name}"


def probability_columns(task: Task, outputs: Outputs, every_class: bool) -> dict[str, list]:
    """Make a column for each class. Of very many, list each row's likeliest few unless `every_class` is set."""
    probabilities, classes = task.class_probabilities(outputs), task.class_names
    if probabilities is None:
        return {}
    if every_class or len(classes) <= _MOST_CLASS_COLUMNS:
        return {probability_column(name): short_floats(probabilities[:, index]) for index, name in enumerate(classes)}
    columns: dict[str, list] = {}
    likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :_LIKELIEST]
    for rank, indices in enumerate(likeliest.T, 1):
        columns[f"top_{rank}_class"] = [classes[index] for index in indices]
        columns[f"top_{rank}_probability"] = short_floats(probabilities[np.arange(len(indices)), indices])
    return columns


def class_columns(columns: Iterable[str]) -> list[str]:
    """Return those of a classifier's columns that hold the names of classes."""
    return [name for name in columns if re.fullmatch(r"prediction|top_\d+_class", name)]


def typed_classes(names: Sequence[str]) -> list[bool] | list[int] | list[float] | list[str]:
    """Return the classes as booleans, integers or floats if all of them are. Codes such as 007 stay text."""
    if set(names) <= {"true", "false"}:
        return [name == "true" for name in names]
    with suppress(ValueError):
        if all(str(int(name)) == name for name in names):
            return [int(name) for name in names]
    with suppress(ValueError):
        if all(math.isfinite(float(name)) and str(float(name)).removesuffix(".0") == name for name in names):
            return [float(name) for name in names]
    return list(names)
