"""Deciding one column's type from the spec, the baseline and the cells of all sources."""

from collections.abc import Iterable, Sequence

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.base import ColumnType
from nighttrain.features.evidence import Evidence
from nighttrain.features.inference import TYPE_OF_AN_EMPTY_COLUMN, likely_type
from nighttrain.features.registry import COLUMN_TYPES, type_of
from nighttrain.features.schema import Column, fold
from nighttrain.ingest.inference.profiling import ProfiledSources, SourceProfile
from nighttrain.ingest.inference.spellings import choose_spelling
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.sections.data import Reading

# A cell can fail to parse as one of these types, such as a number or a date. Any cell is a valid category.
_QUANTITY_TYPES = [kind for kind in reversed(COLUMN_TYPES.values()) if kind.spellings]
_MIN_ROWS_TO_COMPARE = 20


def infer_type(
    name: str, evidence: Evidence, in_baseline: Column | None, profiled: ProfiledSources, warnings: list[str]
) -> ColumnType:
    """Return a column's type. It keeps its type in the baseline as long as its cells can still be read that way."""
    likely = likely_type(evidence)
    if in_baseline:
        baseline_type = type_of(in_baseline)
        if likely in (None, baseline_type) or baseline_type.accepts_any_text or is_mostly(evidence, baseline_type):
            warnings += _offer_of_another_type(name, evidence, baseline_type, likely)
            return baseline_type
    if likely and likely.accepts_any_text:
        _require_agreement(name, profiled)
        warnings += category_warnings(name, evidence)
    return likely or TYPE_OF_AN_EMPTY_COLUMN


def refine_column(reading: Reading, column: Column, profiled: ProfiledSources) -> Column:
    """Return the column with the details that its type takes from the data, such as whether all numbers are whole."""
    profiles = [profile for _, profile in profiled]
    sources = []
    for profile in profiles:
        if evidence := profile.evidence(column.name):
            spellings = choose_spellings(reading, [column], profile, profiles)
            sources.append((evidence, spellings.get(column.name, "")))
    return type_of(column).refined(column, sources)


def choose_spellings(
    reading: Reading, columns: Sequence[Column], profile: SourceProfile, all_profiles: Sequence[SourceProfile]
) -> dict[str, str]:
    """Return one source's spelling for each column that needs one. The other sources settle ambiguous cases."""

    def spelling(column: Column) -> str:
        kind = type_of(column)
        if fold(column.name) in profile.settled and not kind.stated_spelling(reading):
            return profile.settled[fold(column.name)]
        same_source = profile.columns.values()
        same_column = filter(None, (other.evidence(column.name) for other in all_profiles))
        any_column = (evidence for other in all_profiles for evidence in other.columns.values())
        own = profile.evidence(column.name) or Evidence()
        neighbours = same_source, same_column, any_column
        try:
            return choose_spelling(column.name, kind, own, neighbours, reading, profile.point_is_doubtful)
        except DataError:
            if column.lenient:
                return kind.spellings[0]
            raise

    return {column.name: spelling(column) for column in columns if type_of(column).spellings}


def category_warnings(name: str, evidence: Evidence) -> list[str]:
    """Return a warning if a column is read as categories but may have been meant as numbers or dates."""
    likely = likely_type(evidence)
    if not (likely and likely.is_categorical) or evidence.codes:
        return []
    start = f"Column {quote(name)} is read as categories"
    if reason := evidence.why_not_numbers():
        return [f"{start}, because {reason}. If they are quantities, give it the type number in data.types."]
    if not evidence.words:
        return []
    word = quote(min(evidence.words))
    if evidence.with_units > evidence.present / 2 and len(evidence.words) > min(10, evidence.present / 2):
        return [f"{start}, because its numbers have units, as in {word}. Remove the units to have it read as numbers."]
    kind = max(_QUANTITY_TYPES, key=lambda kind: evidence.share(kind.spellings))
    share = evidence.share(kind.spellings)
    advice = "To settle it, set data.types, or add the words that mean missing to data.missing."
    # A short scale with a common word, such as 2, 4 and "more", is plainly categories.
    is_short_scale = 2 <= len(evidence.quantities) <= 3 and share < 0.8 and not evidence.varied
    if share > 0.5 and not is_short_scale:
        return [f"{start}: most of its cells are {kind.name}s, but others are like {word}. {advice}"]
    if share > 0.1 and evidence.varied and len(evidence.words) <= 3:
        return [f"{start}: it has many different {kind.name}s, but most of its cells are like {word}. {advice}"]
    return []


def value_warnings(column: Column, evidence: Evidence, is_declared: bool = False) -> list[str]:
    """Warn if reading a column as its type loses a difference between its cells."""
    return [f"Column {quote(column.name)} {doubt}" for doubt in type_of(column).doubts(evidence, is_declared)]


def subtotal_warnings(columns: Iterable[Evidence]) -> list[str]:
    subtotal = next((evidence.subtotal for evidence in columns if evidence.subtotal), None)
    if subtotal is None:
        return []
    place, cell = subtotal
    return [
        f"{place}: the row has {quote(cell)}, so it may be a subtotal of other rows. Such rows are read as data. "
        "Export the table without them, or remove them in data.prepare. If it is an ordinary value, give its column "
        "the type category in data.types."
    ]


def _offer_of_another_type(name: str, evidence: Evidence, kept: ColumnType, likely: ColumnType | None) -> list[str]:
    """Return a warning if a column keeps the baseline's type, although a first release would read it better."""
    if likely is None or likely is kept:
        return []
    reason = None
    if kept.is_numeric:
        reason = evidence.why_not_numbers() if likely.is_categorical else f"its cells are {likely.name}s"
    elif kept.is_categorical and likely.accepts_any_text:
        reason = "its cells are free text, from which a category teaches the model next to nothing"
    if not reason:
        return []
    return [
        f"Column {quote(name)} stays a {kept.name}, as in the current release, although {reason}. To change that, give "
        f"it the type {likely.name} in data.types and run once with --force (in Airflow, set force). That begins a new "
        f"contract. To end this warning, give it the type {kept.name}."
    ]


def require_readable(settings: IngestSettings, column: Column, evidence: Evidence, is_label: bool) -> None:
    """Raise if most of a column's cells cannot be parsed as its type."""
    kind = type_of(column)
    if not (kind.spellings and evidence.words):
        return
    if evidence.share(kind.spellings) < min(0.5, 1 - settings.data.max_skipped):
        advice = "Correct its type in data.types or validate.schema."
        if is_label:
            advice = "If the labels are classes, set task: classification."
        raise DataError(
            f"{settings.file.name}: column {quote(column.name)} should hold {kind.name}s, and most of its cells do "
            f"not, such as {listing(sorted(evidence.words)[:3])}. {advice} {kind.parsing_advice(settings.file.name)}"
        )


def is_mostly(evidence: Evidence, kind: ColumnType) -> bool:
    return evidence.share(kind.spellings) > 0.5


def _require_agreement(name: str, profiled: ProfiledSources) -> None:
    """Raise if one file has text where another has numbers or dates, which would silently make them categories."""
    sources = [(source, profile.evidence(name) or Evidence()) for source, profile in profiled]
    sources = [(source, evidence) for source, evidence in sources if evidence.present >= _MIN_ROWS_TO_COMPARE]
    for kind in _QUANTITY_TYPES:
        typed = [source for source, cells in sources if likely_type(cells) is kind and cells.share(kind.spellings) == 1]
        with_text = [(source, cells) for source, cells in sources if cells.share(kind.spellings) < 0.1]
        if typed and with_text:
            source, cells = with_text[-1]
            raise DataError(
                f"{source.name}, column {quote(name)}: expected {kind.name}s, as in {typed[0].name}, got text such as "
                f"{quote(min(cells.words, default=''))}. Correct the file, or set the column's type in data.types."
            )
