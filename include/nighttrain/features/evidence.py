"""What a column's cells say about its type, and about how its numbers and dates are spelt."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict, Field

from nighttrain.errors import quote

DECIMAL_MARKS = (".", ",")
DAY_FIRST = "day first"
MONTH_FIRST = "month first"
DATE_ORDERS = (DAY_FIRST, MONTH_FIRST)

_EXAMPLES_KEPT = 12
_HASHES_KEPT = 64


class Evidence(BaseModel):
    """Counts that can be added up across batches and files."""

    model_config = ConfigDict(defer_build=True)

    present: int = 0
    """The number of cells that are not missing."""
    bulky_type: str | None = None
    """The name of the type, if the reader has given the cells as bytes."""
    readable: Counter[str] = Field(default_factory=Counter)
    """For each spelling, the number of cells that it reads as a number or a date."""
    fractional: set[str] = Field(default_factory=set)
    """The decimal marks under which some cell has a fraction."""
    two_ways: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """For each type, the place and the text of a cell that its two spellings read as different values."""
    codes: int = 0
    """The number of cells such as 08123, which are names although they are all digits."""
    declared_text: int = 0
    """The number of cells that the file's schema declares as text."""
    versions: int = 0
    """The number of cells that stand among versions, such as 2.10 and 17.4.1."""
    merged: tuple[str, str] | None = None
    """Two cells that differ only by zeros, such as 2.1 and 2.10."""
    merged_by_point: tuple[str, str] | None = None
    """Two cells such as 3 and 3.0, which are one category."""
    units: dict[str, str] = Field(default_factory=dict)
    """An example of a number for each sign, such as % or $. The empty sign stands for a plain number."""
    subtotal: tuple[str, str] | None = None
    """The place and the text of a cell such as "Subtotal"."""
    with_units: int = 0
    quantities: set[str] = Field(default_factory=set)
    """A few of the distinct cells that are a number or a date."""
    words: set[str] = Field(default_factory=set)
    """A few of the distinct cells that are neither."""
    phrases: int = 0
    """The number of cells that have several words."""
    phrase_hashes: set[int] = Field(default_factory=set)
    """The smallest 32-bit hashes of those cells. They tell how many different ones there are, even across files."""

    def add(self, other: "Evidence") -> None:
        self.present += other.present
        self.bulky_type = self.bulky_type or other.bulky_type
        self.readable += other.readable
        self.fractional |= other.fractional
        self.two_ways = other.two_ways | self.two_ways
        self.codes += other.codes
        self.declared_text += other.declared_text
        self.versions += other.versions
        self.merged = self.merged or other.merged
        self.merged_by_point = self.merged_by_point or other.merged_by_point
        self.units = other.units | self.units
        self.subtotal = self.subtotal or other.subtotal
        self.with_units += other.with_units
        self.quantities = few_of(self.quantities | other.quantities)
        self.words = few_of(self.words | other.words)
        self.phrases += other.phrases
        self.phrase_hashes = smallest_of(self.phrase_hashes | other.phrase_hashes)

    @property
    def distinct_phrases(self) -> float:
        """The more values there are, the smaller the smallest of their hashes."""
        if len(self.phrase_hashes) < _HASHES_KEPT:
            return len(self.phrase_hashes)
        return (_HASHES_KEPT - 1) * 2**32 / max(self.phrase_hashes)

    def share(self, spellings: Sequence[str]) -> float:
        """The share of the cells that the best of these spellings reads."""
        return max((self.readable[spelling] for spelling in spellings), default=0) / max(self.present, 1)

    def favoured(self, spellings: Sequence[str]) -> str | None:
        """The one of two spellings that reads more cells than the other."""
        if len({self.readable[spelling] for spelling in spellings}) < 2:
            return None
        return max(spellings, key=self.readable.__getitem__)

    def is_readable_but_for_faults(self, spellings: Sequence[str]) -> bool:
        """A few odd cells among quantities are faults to report. Among 0, 1 and 2, a "3+" is one more category."""
        share = self.share(spellings)
        few_words = len(self.words) <= 3 and share > (0.5 if self.present >= 10 else 0.7)
        return share >= 0.98 or (self.varied and (few_words or share >= 0.9))

    def why_not_numbers(self) -> str | None:
        """Return the reason why cells that could be read as numbers are text, if there is one."""
        if not self.quantities or self.share(DECIMAL_MARKS) <= 0.5:
            return None
        example = " and ".join(map(quote, self.merged or [max(self.quantities)]))
        if self.declared_text > self.present / 2:
            return f"the file declares its cells as text, such as {example}"
        return f"its cells look like versions, such as {example}" if self.versions > self.present / 2 else None

    @property
    def may_mix_spellings(self) -> bool:
        """Whether some cells may need one decimal mark or order of day and month, and others the other one."""
        marks = [self.readable[mark] for mark in DECIMAL_MARKS]
        orders = [self.readable[order] for order in DATE_ORDERS]
        mixed_marks = max(marks) < self.present and self.fractional >= set(DECIMAL_MARKS)
        # If both orders read equally many cells, the others are usually words, which neither reads.
        mixed_orders = min(orders) > 0 and max(orders) < self.present and (min(orders) < max(orders) or not self.words)
        return mixed_marks or mixed_orders

    @property
    def varied(self) -> bool:
        """Whether its quantities are unlikely to be names, because they are many or have fractions."""
        many = len(self.quantities) > min(_EXAMPLES_KEPT - 1, (self.present - 1) / 2)
        return many or self.has_fractions

    @property
    def has_fractions(self) -> bool:
        """Whether it has fractions under the decimal mark that its cells favour or, if they favour none, under both."""
        favoured = self.favoured(DECIMAL_MARKS)
        return self.fractional >= ({favoured} if favoured else set(DECIMAL_MARKS))


def pooled(parts: Iterable[Evidence | None]) -> Evidence:
    """Add up the evidence of several sources, each of which may have its own spelling."""
    total = Evidence()
    for part in filter(None, parts):
        readable: Counter[str] = Counter()
        for spellings in (DECIMAL_MARKS, DATE_ORDERS):
            readable.update(dict.fromkeys(spellings, max(part.readable[spelling] for spelling in spellings)))
        fractional = set(DECIMAL_MARKS) if part.has_fractions else set()
        total.add(part.model_copy(update={"readable": readable, "fractional": fractional}))
    return total


def few_of(values: Iterable[str]) -> set[str]:
    return set(sorted(set(values))[:_EXAMPLES_KEPT])


def smallest_of(hashes: Iterable[int]) -> set[int]:
    return set(sorted(set(hashes))[:_HASHES_KEPT])
