"""Flattening nested values into columns, by what each form means, and recording which forms a source had."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from nighttrain.errors import DataError, quote
from nighttrain.features.schema import fold
from nighttrain.ingest import limits
from nighttrain.spec.sections.data import Reading

Row = dict[str, Any]

_NESTED = (dict, list)
_KEY_FIELDS = ("key", "name", "k")
_VALUE_FIELDS = ("value", "val", "v")
# Firebase and OpenTelemetry give a value one field for each type, and fill only one of them.
_TYPED_VALUE = re.compile(r"(string|int|integer|float|double|bool|boolean)_?value", re.IGNORECASE)
_SPARK_VECTOR_FIELDS = {"type", "size", "indices", "values"}


class NestingError(DataError):
    """A row's nested values cannot become columns. The reader adds the row's place to the message."""


class Nesting(BaseModel):
    """The nested values that a source had. All names are folded."""

    model_config = ConfigDict(defer_build=True)

    parents: set[str] = set()
    """The names of all nested values."""
    keyed: set[str] = set()
    """The maps, key-value lists and sparse vectors, which give a column for each key."""
    records: set[str] = set()
    """The lists of records that were left out."""
    lengths: dict[str, set[int]] = {}
    """The lengths of each list that was read by position, and of empty lists."""
    texts: set[str] = set()
    """The lists of text that were read by position."""
    by_position: dict[str, set[str]] = {}
    """For each keyed value that `data.by_position` names, the columns that it gives by position."""
    by_key: dict[str, set[str]] = {}
    """For the same values, the columns that they give by key."""

    def may_lack(self, column: str) -> bool:
        """Return whether the column is a key of a map or a place in a list, which a whole file may happen to lack."""
        return any(is_part(column, parent) for parent in (*self.keyed, *self.lengths))


def combined(parts: Iterable[Nesting]) -> Nesting:
    total = Nesting()
    for part in parts:
        for field, found in part:
            known = getattr(total, field)
            if isinstance(found, set):
                known.update(found)
            else:
                known.update({name: known.get(name, set()) | values for name, values in found.items()})
    return total


def is_part(column: str, parent: str) -> bool:
    """Return whether a column has a name that flattening `parent` would give, such as `parent.a` or `parent_0`."""
    column, parent = fold(column), fold(parent)
    return column.startswith(parent) and bool(re.match(r"\.|_\d+($|[._])", column[len(parent) :]))


def lists_behind(columns: Iterable[str]) -> set[str]:
    """Return the lists that these columns would be positions of: `items` for `items_0.price`."""
    places = ((name, place) for name in map(fold, columns) for place in re.finditer(r"(?<=.)_\d+(?=$|[._])", name))
    return {name[: place.start()] for name, place in places}


class Flattener:
    """Flattens the rows of one source: `{"a": {"b": 1}, "c": [2, 3]}` gets the columns `a.b`, `c_0` and `c_1`."""

    def __init__(self, reading: Reading) -> None:
        self.nesting = Nesting()
        self._unread = set(map(fold, reading.unread_columns))
        self._by_position = set(map(fold, reading.by_position))
        self._depth = 0

    def is_unread(self, name: str) -> bool:
        return bool(self._unread) and fold(name) in self._unread

    def flatten(self, row: Mapping[str, Any]) -> Row:
        flat: Row = {}
        for key, value in row.items():
            # JSON can hold half of a surrogate pair, which could not be stored.
            name = key if key.isascii() else key.encode(errors="backslashreplace").decode()
            if self.is_unread(name):
                flat[name.strip()] = None
            elif isinstance(value, _NESTED):
                # Each inner value repeats the name, so the limits are checked first.
                if self._depth >= limits.NESTED_LEVELS:
                    raise NestingError(f"{quote(name)} is nested over {self._depth} levels deep. Flatten it.")
                _check_limits(name, len(value), len(flat))
                self.nesting.parents.add(fold(name))
                self._depth += 1
                flat |= self._of_list(name, value) if isinstance(value, list) else self._of_mapping(name, value)
                self._depth -= 1
            else:
                flat[name.strip()] = value
        return flat

    def _of_mapping(self, name: str, value: Mapping[str, Any]) -> Row:
        def by_field() -> Row:
            return self.flatten({f"{name}.{key}": inner for key, inner in value.items()})

        vector = _spark_vector(name, value)
        if vector is None:
            return by_field()
        return self._keyed(
            name, self.flatten(vector), by_field() if fold(f"{name}.values") in self._by_position else {}
        )

    def _of_list(self, name: str, items: Sequence[Any]) -> Row:
        def by_position() -> Row:
            return self.flatten({f"{name}_{index}": inner for index, inner in enumerate(items)})

        key, kinds = fold(name), set(map(type, items))
        asked_by_position = key in self._by_position
        if pairs := _pairs(items):
            return self._keyed(name, self.flatten(_named(name, pairs)), by_position() if asked_by_position else {})
        if dict in kinds and not asked_by_position:
            self.nesting.records.add(key)
            return {name.strip(): None}
        self.nesting.lengths.setdefault(key, set()).add(len(items))
        if str in kinds:
            self.nesting.texts.add(key)
        return by_position()

    def _keyed(self, name: str, by_key: Row, by_position: Row) -> Row:
        """Return both readings if there are two. The plan then decides which of them the model sees."""
        key = fold(name)
        self.nesting.keyed.add(key)
        if by_position:
            self.nesting.by_key.setdefault(key, set()).update(map(fold, by_key))
            self.nesting.by_position.setdefault(key, set()).update(map(fold, by_position))
        return by_key | by_position


def _check_limits(name: str, values: int, columns_so_far: int) -> None:
    if len(name) > limits.NESTED_NAME_CHARACTERS:
        raise NestingError(
            f"the name of nested values may have {limits.NESTED_NAME_CHARACTERS:,} characters, and {quote(name)} "
            "has more. Shorten its keys, or nest them less deeply."
        )
    if columns_so_far + values > limits.COLUMNS:
        raise NestingError(
            f"with the {values:,} values of {quote(name)} the row has too many columns: the limit is "
            f"{limits.COLUMNS:,}. Add it to data.drop or, if they are pixels, store them as PNG or JPEG."
        )


def _pairs(items: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Return the keys and values of a list if all its items are pairs of them, and otherwise an empty list."""
    pairs = []
    for item in items:
        if isinstance(item, tuple):  # Arrow gives a map as a list of tuples.
            pair = item if len(item) == 2 else None
        elif isinstance(item, list):  # So does pandas, whose JSON then has lists.
            pair = tuple(item) if len(item) == 2 and isinstance(item[0], str) else None
        else:
            pair = _key_and_value(item) if isinstance(item, dict) else None
        if pair:
            pairs.append(pair)
        elif item is not None:
            return []
    return pairs


def _key_and_value(item: Mapping[str, Any]) -> tuple[Any, Any] | None:
    if len(item) > 2:
        return None
    fields = {name.lower(): value for name, value in item.items()}
    if fields.keys() == {"key"}:  # BigQuery's JSON leaves out a null value.
        return fields["key"], None
    key = next((name for name in _KEY_FIELDS if name in fields), None)
    value = next((name for name in _VALUE_FIELDS if name in fields), None)
    return (fields[key], fields[value]) if key and value else None


def _named(name: str, pairs: Iterable[tuple[Any, Any]]) -> Row:
    """Name each value for its key. A key that a row repeats gets `_1`, `_2` and so on, so that no value is lost."""
    row: Row = {}
    repeats: Counter[str] = Counter()
    for key, value in pairs:
        text = key.decode(errors="backslashreplace") if isinstance(key, bytes) else str(key)
        column = f"{name}.{text.strip()}"
        earlier = repeats[fold(column)]
        repeats[fold(column)] += 1
        if earlier:
            column = f"{column}_{earlier}"
        row |= _without_type_fields(column, value)
    return row


def _without_type_fields(column: str, value: Any) -> Row:
    """Turn `{"string_value": null, "int_value": 5}` into 5. Any other fields keep their names."""
    if not isinstance(value, dict):
        return {column: value}
    filled = {field: inner for field, inner in value.items() if inner is not None}
    typed = [field for field in filled if _TYPED_VALUE.fullmatch(field)]
    if len(typed) > 1 or not any(map(_TYPED_VALUE.fullmatch, value)):
        return {column: value}
    own = filled.pop(typed[0]) if typed else None
    return {column: own} | {f"{column}.{field}": inner for field, inner in filled.items()}


def _spark_vector(name: str, value: Mapping[str, Any]) -> Row | None:
    """Return the elements of a vector of Spark ML, which is stored as dense or as sparse from row to row."""
    if not {"type", "values"} <= value.keys() <= _SPARK_VECTOR_FIELDS or not isinstance(value["values"], list):
        return None
    values, size, indices = value["values"], value.get("size"), value.get("indices")
    if value["type"] == 0 and isinstance(size, int) and isinstance(indices, list) and len(indices) == len(values):
        _check_limits(name, size, 0)
        elements = {f"{name}_{index}": 0.0 for index in range(size)}
        return elements | {f"{name}_{index}": element for index, element in zip(indices, values, strict=True)}
    _check_limits(name, len(values), 0)
    return {f"{name}_{index}": element for index, element in enumerate(values)} if value["type"] == 1 else None
