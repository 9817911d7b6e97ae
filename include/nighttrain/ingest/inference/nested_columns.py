"""What nested values mean for the choice of features, and the warnings about how they were read."""

from collections.abc import Collection, Iterable, Sequence

from nighttrain.errors import listing, quote
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.nesting import Nesting, is_part


def with_parts(named: Iterable[str], columns: Iterable[str], nesting: Nesting) -> set[str]:
    """Return the folded names, together with the columns that those of them which are nested have become."""
    folded = set(map(fold, named))
    parents = folded & nesting.parents
    return folded | {column for column in columns if any(is_part(column, parent) for parent in parents)}


def added_columns(
    named: Sequence[str], columns: Collection[str], inputs: Collection[str], nesting: Nesting
) -> set[str]:
    """Return the columns that `data.add` asks for.

    The name of a nested value stands for its parts only until a release has taken them up. Otherwise each key that
    appeared later would begin another contract.
    """
    added = set(map(fold, named))
    for parent in added & nesting.parents:
        parts = with_parts([parent], columns, nesting) - nesting.by_position.get(parent, set()) - {parent}
        if parts.isdisjoint(inputs):
            added |= parts
    return added


def other_reading(wanted: Collection[str], nesting: Nesting, warnings: list[str]) -> set[str]:
    """Return the columns to leave out where a list was read both by position and by key.

    The positions are used until one of the keys is `wanted`, which means asked for or taken by the baseline.
    """
    left_out: set[str] = set()
    for parent, by_key in sorted(nesting.by_key.items()):
        if by_key.isdisjoint(wanted):
            left_out |= by_key
            warnings.append(
                f"{quote(parent)} is read by position, as the current release or data.by_position has it, so one "
                f"column may hold different keys. To read it as {listing(sorted(by_key), 3)}, name {quote(parent)} in "
                "data.add. That begins a new contract, and the app must then supply those."
            )
        else:
            left_out |= nesting.by_position[parent]
    return left_out


def nesting_warnings(nesting: Nesting, used: Collection[str]) -> list[str]:
    """Warn of the lists that were left out, and of the `used` ones whose positions may mean nothing."""

    def in_use(parents: Iterable[str]) -> list[str]:
        positional = set(parents) - nesting.keyed - nesting.records
        return sorted(parent for parent in positional if any(is_part(column, parent) for column in used))

    warnings = []
    if records := sorted(nesting.records.intersection(used)):
        warnings.append(
            f"Lists of records are not read, since their order usually means nothing: {listing(records)}. Export what "
            "matters of them as columns, such as a count or a sum. If the order does matter, name them in "
            "data.by_position. To end this warning, name them in data.drop."
        )
    advice = "If the positions mean nothing, export a count, a sum or a map instead, or name the list in data.drop."
    uneven = in_use(parent for parent, lengths in nesting.lengths.items() if len(lengths) > 1)
    if uneven:
        lengths = nesting.lengths[uneven[0]]
        warnings.append(
            f"Lists of uneven length are read by position: {listing(uneven, 5)}. {quote(uneven[0])} has "
            f"{min(lengths)} to {max(lengths)} items, and the columns beyond a list's end are missing. {advice}"
        )
    if texts := in_use(nesting.texts - set(uneven)):
        warnings.append(f"Lists of text are read by position: {listing(texts, 5)}. {advice}")
    return warnings
