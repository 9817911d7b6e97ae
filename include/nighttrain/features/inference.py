"""Inferring a column's type: gathering the evidence from its cells, and asking each type about it."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.base import ColumnType
from nighttrain.features.cells import as_text, is_text, matches, tidy_quantity
from nighttrain.features.date import DateType
from nighttrain.features.date.parsing import parse_dates
from nighttrain.features.evidence import DATE_ORDERS, DAY_FIRST, DECIMAL_MARKS, Evidence, few_of, smallest_of
from nighttrain.features.hashing import hash_bytes
from nighttrain.features.image import ImageType
from nighttrain.features.number import NumberType
from nighttrain.features.number.lookalikes import are_versions, merged_by_point, merged_pair, sample_of, units_in
from nighttrain.features.number.parsing import parse_numbers
from nighttrain.features.registry import BULKY_TYPES, COLUMN_TYPES
from nighttrain.spec.sections.data import Reading

TYPE_OF_AN_EMPTY_COLUMN = COLUMN_TYPES[NumberType.name]

_DATE_NAME = re.compile(
    r"(?i:(^|[ _.-])(date|timestamp|datetime)$|^(day|ts)$|_at$|^date[ _])|[a-z](Date|Timestamp)$"
    r"|(?i:(timestamp|(^|[_.])ts|_at)_?(ms|us|ns|millis|micros|nanos|usec)$|_ts$|unix_?nano$)"
)
_TOTAL = "(?:grand total|total|totals|sum|summe|gesamt|합계|合計|合计)"
_SUBTOTAL = "(?:sub[ -]?totals?|zwischensumme|sous-total|소계|小計|小计)"
_CODE = r"^(0\d{3,}|\d{20,}|9[3-9]\d{17})$"  # It has leading zeros, or is too long for int64.
# It has three words, or eight letters of a script that is written without spaces.
_PHRASE = r"(\pL\S*\s+(\S+\s+)*){2}\S*\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{8}"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[^\d\s.,:/-]{1,8}$"


def likely_type(evidence: Evidence) -> ColumnType | None:
    """Returns None if the column has not one value to go by."""
    if not evidence.present:
        return None
    return next(kind for kind in COLUMN_TYPES.values() if kind.is_likely(evidence))


def examine(
    name: str, cells: pa.Array, place_of: Callable[[int], str], reading: Reading, declared_type: str | None = None
) -> Evidence:
    """Gather the evidence from one batch of a column. `place_of` names the place of a row, for messages."""
    present = len(cells) - cells.null_count
    if pa.types.is_large_binary(cells.type):
        bulky_type = name if name in BULKY_TYPES else ImageType.name
        return Evidence(present=present, bulky_type=bulky_type if present else None)
    if pa.types.is_temporal(cells.type):
        return Evidence(present=present, readable=Counter(dict.fromkeys(DATE_ORDERS, present)))

    is_date = declared_type == DateType.name
    evidence = _examine_plain_numbers(cells, reading) or _examine_text(as_text(cells), place_of, reading, is_date)
    if declared_type:  # The spec has settled what the cells are.
        evidence.subtotal = None
    if is_text(cells) and any(evidence.readable[mark] for mark in DECIMAL_MARKS):
        sample = sample_of(cells)
        distinct = sample.unique()
        evidence.merged, evidence.merged_by_point = merged_pair(distinct), merged_by_point(distinct)
        evidence.versions = evidence.present if are_versions(name, sample, distinct) else 0
    # Numbers such as 20240301 or 1709251200 are dates only if the spec or the column's name says so.
    named_like_a_date = _DATE_NAME.search(name) and "." not in evidence.fractional
    if not evidence.readable[DAY_FIRST] and (is_date or named_like_a_date):
        values, unreadable = parse_dates(cells, DAY_FIRST, "UTC", reading.missing, reading.date_format)
        if is_date or not unreadable.any():
            evidence.readable.update(dict.fromkeys(DATE_ORDERS, len(values) - values.null_count))
    return evidence


def _examine_plain_numbers(cells: pa.Array, reading: Reading) -> Evidence | None:
    """This is the fast path, for numbers that could not be meant with a decimal comma. Otherwise it returns None."""
    start = as_text(cells[:256].drop_null())
    if is_text(cells) and not matches(start, r"^-?\d+(\.\d+)?(e[+-]?\d+)?$").all():
        return None
    values, unreadable = parse_numbers(cells, ".", reading.missing)
    has_points = False
    if is_text(cells):
        has_points = pc.any(pc.match_substring(cells, ".")).as_py()
        may_group_thousands = matches(start, r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$").all()
        if unreadable.any() or (may_group_thousands if has_points else _has_commas_or_codes(cells)):
            return None
    present = len(values) - values.null_count
    examples = start.to_pylist()
    not_zero = next((cell for cell in examples if cell.strip("-0.")), None)
    return Evidence(
        present=present,
        readable=Counter({".": present, ",": 0 if has_points else present}),
        fractional=set() if pa.types.is_integer(values.type) else set(DECIMAL_MARKS),
        quantities=few_of(examples),
        units={"": not_zero} if not_zero else {},
    )


def _has_commas_or_codes(cells: pa.Array) -> bool:
    suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 18)))
    has_codes = pc.any(pc.match_substring_regex(suspects.unique(), _CODE)).as_py()
    return bool(has_codes or pc.any(pc.match_substring(cells, ",")).as_py())


def _examine_text(cells: pa.Array, place_of: Callable[[int], str], reading: Reading, is_date: bool) -> Evidence:
    """Each distinct cell is parsed once, under every spelling."""
    counted = cells.drop_null().value_counts()
    distinct, counts = counted.field("values"), counted.field("counts").to_numpy()
    text = tidy_quantity(distinct, reading.missing)
    present = text.is_valid().to_numpy(zero_copy_only=False)
    evidence = Evidence(present=int(counts[present].sum()))

    has_digits = matches(text, r"\d")
    candidates = distinct.filter(has_digits)
    is_quantity = np.zeros(len(distinct), bool)
    readings = _read_in_every_spelling(candidates, reading, is_date) if len(candidates) else {}
    for spelling, (values, readable) in readings.items():
        evidence.readable[spelling] = int(counts[has_digits][readable].sum())
        is_quantity[has_digits] |= readable
        if pa.types.is_floating(values.type):
            evidence.fractional.add(spelling)
    for kind in (NumberType, DateType):
        if kind.spellings[0] in readings:
            first, second = (readings[spelling][0].cast(pa.float64(), safe=False) for spelling in kind.spellings)
            differing = pc.index(pc.not_equal(first, second), True).as_py()
            if differing >= 0:
                cell = candidates[differing]
                evidence.two_ways[kind.name] = (place_of(pc.index(cells, cell).as_py()), cell.as_py().strip())

    evidence.codes = int(counts[matches(text, _CODE)].sum())
    evidence.with_units = int(counts[matches(text, _WITH_UNIT) & ~is_quantity].sum())
    if is_quantity.any():
        evidence.units = units_in(text.filter(is_quantity))
    if (index := _subtotal(text, counts)) is not None:
        evidence.subtotal = place_of(pc.index(cells, distinct[index]).as_py()), distinct[index].as_py().strip()
    evidence.quantities = few_of(text.filter(is_quantity)[:100].to_pylist())
    evidence.words = few_of(text.filter(present & ~is_quantity)[:100].to_pylist())
    is_phrase = matches(text, _PHRASE) & ~is_quantity
    evidence.phrases = int(counts[is_phrase].sum())
    phrases = text.filter(is_phrase).cast(pa.binary()).to_pylist()
    evidence.phrase_hashes = smallest_of(hash_bytes(phrase) >> 32 for phrase in phrases)
    return evidence


def _subtotal(text: pa.Array, counts: np.ndarray) -> int | None:
    """Return the index of a distinct cell such as "Subtotal", or "North Total" where "North" is a value too."""
    has_the_word = matches(text, f"{_TOTAL}|{_SUBTOTAL}")
    if not has_the_word.any():
        return None
    group = pc.replace_substring_regex(text, rf"^{_TOTAL}:? (for |of )?| {_TOTAL}:?$", "")
    of_a_group = pc.and_(pc.not_equal(group, text), pc.is_in(group, text)).fill_null(False)
    found = matches(text, rf"^{_TOTAL}:?$|(^| ){_SUBTOTAL}($|[ :])") | of_a_group.to_numpy(zero_copy_only=False)
    return int(found.argmax()) if found.any() and counts[found].sum() <= counts.sum() / 3 else None


def _read_in_every_spelling(cells: pa.Array, reading: Reading, is_date: bool) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """For each spelling, give the values and a mask of the cells that it reads."""
    readings = {}
    for mark in DECIMAL_MARKS:
        values, unreadable = parse_numbers(cells, mark, reading.missing)
        readings[mark] = values, ~unreadable
    dates_expected = is_date or bool(reading.date_format)
    if not dates_expected and any(readable.all() for _, readable in readings.values()):
        return readings
    is_number = readings["."][1]
    for order in DATE_ORDERS:
        values, unreadable = parse_dates(cells, order, "UTC", reading.missing, reading.date_format)
        # A number such as 45000 is a spreadsheet's date only where dates are expected.
        readings[order] = values, ~unreadable if dates_expected else ~unreadable & ~is_number
    return readings
