"""Turning the DataFrames and functions that Python passes as settings into the paths and names that a spec has."""

import hashlib
import io
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet

from nighttrain.errors import SpecError, listing
from nighttrain.ingest.readers.tables.frames import DataFrameSource
from nighttrain.spec.sections.data import Reading
from nighttrain.store import Store
from nighttrain.store.folders import FRAMES
from nighttrain.user_code.notebook import function_name

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_FRAME_KEYS = ("data.source", "data.test_source")
_FUNCTION_KEYS = ("data.source", "data.prepare", "model.function", "train.callbacks", "train.dataset")

PythonObjects = dict[str, "pd.DataFrame | Callable[..., Any]"]
"""The frames and functions of a spec, by their dotted keys."""


def split_objects(settings: Mapping[str, Any], prefix: str = "") -> tuple[dict[str, Any], PythonObjects]:
    """Return the settings with a placeholder for each frame and function, and those objects."""
    import pandas as pd

    plain: dict[str, Any] = {}
    objects: PythonObjects = {}
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if key == "model" and callable(value):
            value = {"function": value}
        if isinstance(value, Mapping):
            plain[name], inner = split_objects(value, f"{key}.")
            objects |= inner
        elif isinstance(value, pd.DataFrame):
            _check_key(key, "a DataFrame", _FRAME_KEYS)
            plain[name], objects[key] = "DataFrame", value
        elif callable(value):
            _check_function(key, value)
            plain[name], objects[key] = "notebook:function", value
        else:
            plain[name] = value
    return plain, objects


def save_objects(objects: PythonObjects, store: Store, folder: Path) -> dict[str, str]:
    """Save the frames and functions as they are now, and return the overrides that point a spec to them."""
    return {
        key: function_name(value, key, folder) if callable(value) else _save_frame(value, key, store)
        for key, value in objects.items()
    }


def _check_key(key: str, what: str, allowed: tuple[str, ...]) -> None:
    if key not in allowed:
        raise SpecError(f"{key} cannot be {what}. The keys that take one are {listing(allowed)}.")


def _check_function(key: str, function: object) -> None:
    _check_key(key, "a function", _FUNCTION_KEYS)
    if any(kind.__module__.startswith("keras.") for kind in type(function).__mro__):
        raise SpecError(
            f"{key}: expected a function, got a Keras {type(function).__name__}. Pass a function such as "
            "build(inputs, spec), which creates the model and returns it."
        )


def _save_frame(frame: "pd.DataFrame", key: str, store: Store) -> str:
    """Store a frame as Parquet under a digest of its content, and return the file's path."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        log.warning(
            "%s: the frame's index, %s, is left out. To use it, pass frame.reset_index().", key, listing(levels)
        )
    file = io.BytesIO()
    pyarrow.parquet.write_table(DataFrameSource(frame, key, Reading()).table, file)
    content = file.getvalue()
    folder = f"{FRAMES}/{hashlib.sha256(content).hexdigest()[:24]}"
    if not store.children(folder):
        store.create(f"{folder}/DataFrame.parquet", content)
    return store.uri(f"{folder}/DataFrame.parquet")
