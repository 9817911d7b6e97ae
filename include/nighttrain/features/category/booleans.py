"""Yes and no, as different tools spell them. Postgres writes t and f, pandas True and False, and MySQL 1 and 0."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from nighttrain.features.category.class_names import class_key

_PAIRS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"), ("1", "-1"), ("+1", "-1"))
_MEANING = {word: word == yes for yes, no in _PAIRS for word in (yes, no)}
_MOST_OTHER_CLASSES = 2
_FEWEST_ROWS_OF_A_CLASS = 5


def yes_or_no(cell: str) -> bool | None:
    return _MEANING.get(class_key(cell))


def synonyms(files: Sequence[Mapping[str, int]], known: Sequence[str]) -> list[list[str]]:
    """Return the spellings of yes and those of no, with the preferred one first. It is empty for other kinds of label.

    `files` has the count of each label in each file. The `known` names are preferred, and then the commonest pair.
    """
    counts: Counter[str] = Counter()
    for labels in files:
        counts.update(labels)
    names = list(dict.fromkeys([*known, *sorted(counts)]))
    classes = [name for name in names if name in known or counts[name] >= _FEWEST_ROWS_OF_A_CLASS]
    if not _is_yes_or_no(map(class_key, classes)) or {"0", "-1"} <= set(names):
        return []
    if any(_has_a_third_answer(set(map(class_key, labels))) for labels in files):
        return []

    def rank(name: str) -> tuple[bool, int, int]:
        pairs = [pair for pair in _PAIRS if class_key(name) in pair]
        rows = max(sum(count for other, count in counts.items() if class_key(other) in pair) for pair in pairs)
        return name not in known, -rows, _PAIRS.index(pairs[0])

    groups = ([name for name in names if _MEANING.get(class_key(name)) is meaning] for meaning in (True, False))
    return [sorted(group, key=rank) for group in groups if len(group) > 1]


def _is_yes_or_no(keys: Iterable[str]) -> bool:
    """Return whether the other classes are a few words, such as "unknown". Beside 2 or x, 1 and y are just symbols."""
    others = [key for key in keys if key not in _MEANING]
    return len(others) <= _MOST_OTHER_CLASSES and not any(len(key) == 1 or key[-1].isdigit() for key in others)


def _has_a_third_answer(keys: Collection[str]) -> bool:
    """Return whether one file has a whole pair and half of another, as with t, f and n for neutral."""
    paired = {word for pair in _PAIRS if all(word in keys for word in pair) for word in pair}
    return bool(paired) and any(key in _MEANING and key not in paired and len(key) == 1 for key in keys)
