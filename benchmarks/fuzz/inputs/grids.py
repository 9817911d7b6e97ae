"""The small table behind every tabular format, and the spec that takes some inputs through the ingest stage."""

import json
from collections.abc import Callable
from random import Random
from typing import Any

from benchmarks.fuzz.inputs import DATA, SPEC, Files, hostile

Grid = list[list[Any]]
"""A header, and rows."""

LABEL = "y"

_INGESTED = 0.12
_COLUMNS: dict[str, Callable[[int], object]] = {
    "n": lambda row: row * 7,
    "x": lambda row: row * 1.25 - 3,
    "city": lambda row: ("Zürich", "서울", 'a "b", c')[row % 3],
    "price": lambda row: f"{row + 1}.{row:03},5",
    "date": lambda row: f"2024-02-{row + 10}",
    "event_timestamp": lambda row: 1_708_000_000_000_000 + row * 40_000_000_000,
    "version": lambda row: ("2.1", "2.10", "17.4.1")[row % 3],
    "created_at": lambda row: 1_708_000_000 + row * 40_000,
}
_SETTINGS: tuple[Callable[[str], dict[str, Any]], ...] = (
    lambda column: {"types": {column: "number"}},
    lambda column: {"types": {column: "date"}},
    lambda column: {"types": {column: "category"}},
    lambda column: {"types": {column: "date"}, "date_format": "%Y-%m-%d"},
    lambda column: {"date_column": column},
    lambda column: {"date_column": column, "date_format": "%Y-%m-%dT%H:%M:%S%z"},
    lambda column: {"date_column": column, "split": {"by": "time", "test_days": 2}},
    lambda column: {"split": {"key": column, "test": 0.4}},
    lambda column: {"columns": [column, LABEL]},
    lambda _: {"missing": ["-1", "0", "a"]},
    lambda column: {"by_position": [column]},
    lambda column: {"drop": [column]},
    lambda _: {"decimal": ","},
    lambda _: {"header_line": 2},
    lambda _: {"separator": " "},
    lambda _: {"encoding": "utf-16"},
)


def sound_grid(random: Random) -> Grid:
    names = random.sample(list(_COLUMNS), random.choice((1, 1, 2)))
    rows = range(random.choice((0, 1, 3, 12, 12, 16)))
    return [[*names, LABEL], *([*(_COLUMNS[name](row) for name in names), row % 2] for row in rows)]


def spoiled_grid(random: Random, grid: Grid, cell: Callable[[Random], object] = hostile.text) -> Grid:
    grid = [list(row) for row in grid]
    for _ in range(random.choice((1, 1, 2, 4))):
        row, column = random.choice(grid), random.randrange(len(grid[0]))
        match random.randrange(10):
            case 0 | 1:
                grid[0][column] = hostile.text(random)
            case 2 | 3:
                same = cell(random)
                for other in grid[1:]:
                    other[column : column + 1] = [same]
            case 4:
                row[1:] = random.choice(([], [*row[1:], cell(random)]))
            case 5:
                grid.insert(random.choice((0, len(grid))), [hostile.text(random) for _ in row])
            case _:
                row[column : column + 1] = [cell(random)]
    return grid


def table_input(random: Random, name: str, content: bytes, column: str) -> Files:
    """`column` is the one that the spec, if there is one, says something about."""
    settings = random_settings(random, column)
    return sometimes_with_spec(random, {name: content}, random.choice(("classification", "regression")), settings)


def random_settings(random: Random, column: str) -> dict[str, Any]:
    return {"label": LABEL} | (random.choice(_SETTINGS)(column) if random.random() < 0.7 else {})


def sometimes_with_spec(random: Random, files: Files, task: str, settings: dict[str, Any] | None = None) -> Files:
    files = {f"{DATA}/{name}": content for name, content in files.items()}
    if random.random() > _INGESTED:
        return files
    data = {"source": DATA, "max_skipped": 0.9, "split": {"test": 0.4}} | (settings or {})
    zone = random.choice(("UTC", "Europe/Berlin", "Pacific/Apia"))
    return files | {SPEC: json.dumps({"name": "fuzz", "task": task, "timezone": zone, "data": data}).encode()}
