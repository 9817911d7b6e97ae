"""Windows of sensor readings. The records hold each as float32 bytes, and the model takes the raw readings."""

from typing import Any

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from nighttrain.features.base import FeatureType, ParsedColumn, ParseOptions, Snippet, TensorForm
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import Evidence
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column, Input, Windowing
from nighttrain.features.statistics import Statistics
from nighttrain.features.window.drawing import draw_channels
from nighttrain.spec.sections.data import Data

WINDOW = "window"

_STORED = np.dtype("<f4")


class WindowType(FeatureType):
    name = WINDOW
    description = "a window of readings"
    is_bulky = True
    dtype = "float32"
    meaning = "raw readings, the oldest first"
    encoder = "nighttrain.features.window.encoder:WindowEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        return evidence.bulky_type == self.name

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        windows = _as_array(_windowing(column), cells).astype(np.float64)
        traits = np.concatenate([windows.mean(axis=1), windows.std(axis=1)], axis=1)
        return ParsedColumn(cells, extras=dict(zip(_traits(column), map(pa.array, traits.T), strict=True)))

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.large_binary()

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {trait: rows[trait] for trait in _traits(column)}

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return dict.fromkeys(_traits(column), NumberDrift())

    def to_json(self, value: Any, timezone: str) -> str:
        return f"{len(value) // _STORED.itemsize:,} values"

    def to_pandas(self, values: pa.Array, timezone: str) -> pa.Array:
        return pa.array([np.frombuffer(value, _STORED) for value in values.to_pylist()], pa.list_(pa.float32()))

    def planned(self, item: Input, before: Input | None, statistics: Statistics, data: Data) -> Input:
        windowing = _windowing(item)
        return item.model_copy(update={"shape": (windowing.length, len(windowing.channels))})

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return _as_array(_windowing(item), rows[item.column])

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        # The model card treats braces as placeholders.
        convention = self.convention(item).replace("{", "{{").replace("}", "}}")
        return TensorForm(self.dtype, item.shape, f"{self.meaning}: {convention}")

    def convention(self, item: Input) -> str:
        windowing = _windowing(item)
        spacing = f", {windowing.interval:g} apart in time" if windowing.interval else ""
        return f"rows of {', '.join(windowing.channels)}{spacing}"

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(
            "readings[None]", f"readings = np.zeros({item.shape}, np.float32)  # Fill this with your readings."
        )

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        length, channels = item.shape
        setup = f"val readings = Array({length}) {{ FloatArray({channels}) }}  // Fill this with your readings."
        return Snippet("arrayOf(readings)", setup)

    def instructions(self, item: Input) -> str:
        return (
            f"Give the last {item.shape[0]:,} readings in the training data's units, with none missing. If the sensors "
            "deliver them at other or uneven intervals, interpolate them first. Time has the unit of the data's time "
            "column, or is in seconds if that has timestamps."
        )

    def drawing(self, item: Input, value: np.ndarray) -> Image:
        return draw_channels(value, _windowing(item).channels)


def as_cells(windows: np.ndarray) -> pa.Array:
    """Turn an array of the shape (windows, readings, channels) into the cells that a source gives."""
    return pa.array([window.tobytes() for window in windows.astype(_STORED)], pa.large_binary())


def _as_array(windowing: Windowing, cells: pa.Array) -> np.ndarray:
    values = np.frombuffer(b"".join(cells.to_pylist()), _STORED)
    return values.reshape(len(cells), windowing.length, len(windowing.channels)).copy()


def _traits(column: Column) -> list[str]:
    return [f"{channel} ({trait})" for trait in ("mean", "deviation") for channel in _windowing(column).channels]


def _windowing(described: Column | Input) -> Windowing:
    assert described.windowing, "Ingest sets it."
    return described.windowing
