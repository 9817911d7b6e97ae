"""What a column's cells say about its type, and about how its numbers and dates are spelt."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field

from nighttrain.features.cells import as_text, is_text, tidy_quantity
from nighttrain.features.date.parsing import DATE_ORDERS, DAY_FIRST, parse_dates
from nighttrain.features.number.parsing import DECIMAL_MARKS, numbers
from nighttrain.features.schema import ColumnType
from nighttrain.spec.data import Reading

SPELLINGS: dict[ColumnType, tuple[str, str]] = {"number": DECIMAL_MARKS, "date": DATE_ORDERS}

_FEW = 12
_DATE_NAME = re.compile(r"(?i:(^|[ _.-])(date|timestamp|datetime)$|^(day|ts)$|_at$|^date[ _])|[a-z](Date|Timestamp)$")
_CODE = r"^(0\d{3,}|\d{20,}|9[3-9]\d{17})$"  # Leading zeros, or too long for int64.
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[^\d\s.,:/-]{1,8}$"


class Evidence(BaseModel):
    """Counts that add up across batches and files."""

    model_config = ConfigDict(defer_build=True)

    present: int = 0
    images: int = 0
    readable: Counter[str] = Field(default_factory=Counter)
    """Cells that are a number or a date, by spelling."""
    fractional: set[str] = Field(default_factory=set)
    """The decimal marks under which some cell has a fraction."""
    two_ways: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """For a type, the place and text of a cell that both spellings read, with different results."""
    codes: int = 0
    """Cells such as 08123, which are names although they are all digits."""
    with_units: int = 0
    quantities: set[str] = Field(default_factory=set)
    words: set[str] = Field(default_factory=set)
    """A few of the distinct cells that are a number or a date, and of those that are not."""

    def add(self, other: "Evidence") -> None:
        self.present += other.present
        self.images += other.images
        self.readable += other.readable
        self.fractional |= other.fractional
        self.two_ways = other.two_ways | self.two_ways
        self.codes += other.codes
        self.with_units += other.with_units
        self.quantities = _few(self.quantities | other.quantities)
        self.words = _few(self.words | other.words)

    def share(self, kind: ColumnType) -> float:
        return max(self.readable[spelling] for spelling in SPELLINGS[kind]) / max(self.present, 1)

    @property
    def varied(self) -> bool:
        """Whether its quantities are unlikely to be names: they are many, or have fractions."""
        many = len(self.quantities) > min(_FEW - 1, (self.present - 1) / 2)
        return many or self.has_fractions

    @property
    def has_fractions(self) -> bool:
        """Under the decimal mark that its cells favour, else under both."""
        return self.fractional >= set(self.favoured("number") or DECIMAL_MARKS)

    def favoured(self, kind: ColumnType) -> str | None:
        """The spelling that reads more cells than the other."""
        first, second = SPELLINGS[kind]
        if self.readable[first] == self.readable[second]:
            return None
        return first if self.readable[first] > self.readable[second] else second

    def likely_type(self) -> ColumnType | None:
        """None if there is not one value to go by."""
        if not self.present:
            return None
        if self.images:
            return "image"
        # A few odd cells among quantities are faults to report. Among 0, 1 and 2, a "3+" is one more category.
        kinds: tuple[ColumnType, ...] = ("date", "number")
        for kind in kinds:
            share = self.share(kind)
            few_words = len(self.words) <= 3 and share > (0.5 if self.present >= 10 else 0.7)
            odd_cells_only = self.varied and (few_words or share >= 0.9)
            if (share >= 0.98 or odd_cells_only) and not (kind == "number" and self.codes):
                return kind
        return "category"


def examine(
    name: str, cells: pa.Array, places: Callable[[int], str], reading: Reading, as_date: bool = False
) -> Evidence:
    """The evidence of one batch of a column."""
    if pa.types.is_large_binary(cells.type):
        return Evidence(present=len(cells) - cells.null_count, images=len(cells) - cells.null_count)
    if pa.types.is_temporal(cells.type):
        present = len(cells) - cells.null_count
        return Evidence(present=present, readable=Counter(dict.fromkeys(DATE_ORDERS, present)))
    evidence = _of_plain_numbers(cells, reading) or _of_text(as_text(cells), places, reading, as_date)
    if not evidence.readable[DAY_FIRST] and (as_date or (_DATE_NAME.search(name) and "." not in evidence.fractional)):
        values, bad = parse_dates(cells, DAY_FIRST, "UTC", reading.missing, reading.date_format)
        if as_date or not bad.any():  # Dates such as 20240301 or 1709251200.
            evidence.readable.update(dict.fromkeys(DATE_ORDERS, len(values) - values.null_count))
    return evidence


def _of_plain_numbers(cells: pa.Array, reading: Reading) -> Evidence | None:
    """The quick way, for numbers that could not be meant with a decimal comma."""
    start = as_text(cells[:256].drop_null())
    if is_text(cells) and not _all(start, r"^-?\d+(\.\d+)?(e[+-]?\d+)?$"):
        return None
    values, bad = numbers(cells, ".", reading.missing)
    whole = pa.types.is_integer(values.type)
    if is_text(cells):
        pointed = pc.any(pc.match_substring(cells, ".")).as_py()
        surely_point = not _all(start, r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$")
        if bad.any() or (pointed and not surely_point) or (not pointed and _any_comma_or_code(cells)):
            return None
    else:
        pointed = not whole
    present = len(values) - values.null_count
    readable = Counter({".": present, ",": 0 if pointed and is_text(cells) else present})
    fractional = set() if whole else set(DECIMAL_MARKS)
    return Evidence(present=present, readable=readable, fractional=fractional, quantities=_few(start.to_pylist()))


def _any_comma_or_code(cells: pa.Array) -> bool:
    suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 18)))
    coded = pc.any(pc.match_substring_regex(suspects.unique(), _CODE)).as_py()
    return bool(coded or pc.any(pc.match_substring(cells, ",")).as_py())


def _of_text(cells: pa.Array, places: Callable[[int], str], reading: Reading, as_date: bool) -> Evidence:
    counted = cells.drop_null().value_counts()
    raw, counts = counted.field("values"), counted.field("counts").to_numpy()
    text = tidy_quantity(raw, reading.missing)
    present = text.is_valid().to_numpy(zero_copy_only=False)
    evidence = Evidence(present=int(counts[present].sum()))
    digits = _matches(text, r"\d")
    candidates, weights = raw.filter(digits), counts[digits]
    parsed = np.zeros(len(raw), bool)
    if len(candidates):
        readings = {mark: numbers(candidates, mark, reading.missing) for mark in DECIMAL_MARKS}
        if as_date or reading.date_format or all(bad.any() for _, bad in readings.values()):
            readings |= {
                order: parse_dates(candidates, order, "UTC", reading.missing, reading.date_format)
                for order in DATE_ORDERS
            }
        for spelling, (values, bad) in readings.items():
            good = ~bad
            if spelling in DATE_ORDERS and not (as_date or reading.date_format):
                good &= readings["."][1]  # 45000 is a date only where something says so.
            evidence.readable[spelling] = int(weights[good].sum())
            parsed[digits] |= good
            if pa.types.is_floating(values.type):
                evidence.fractional.add(spelling)
        for kind, (first, second) in SPELLINGS.items():
            if first in readings:
                a, b = (readings[spelling][0].cast(pa.float64(), safe=False) for spelling in (first, second))
                if (index := pc.index(pc.not_equal(a, b), True).as_py()) >= 0:
                    cell = candidates[index]
                    evidence.two_ways[kind] = (places(pc.index(cells, cell).as_py()), cell.as_py().strip())
    evidence.codes = int(counts[_matches(text, _CODE)].sum())
    evidence.with_units = int(counts[_matches(text, _WITH_UNIT) & ~parsed].sum())
    evidence.quantities = _few(text.filter(parsed)[:100].to_pylist())
    evidence.words = _few(text.filter(present & ~parsed)[:100].to_pylist())
    return evidence


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _all(text: pa.Array, pattern: str) -> bool:
    return bool(_matches(text, pattern).all())


def _few(values: Iterable[str]) -> set[str]:
    return set(sorted(set(values))[:_FEW])
