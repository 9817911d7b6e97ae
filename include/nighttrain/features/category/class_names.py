"""Class names. Those that differ only by case, padding or a final full stop are one class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from nighttrain.features.schema import fold
from nighttrain.spec.sections.data import Data


def class_key(name: str) -> str:
    return fold(name).removesuffix(".").rstrip() or name


def is_among(name: str, names: Iterable[str]) -> bool:
    return class_key(name) in map(class_key, names)


def removed_classes(data: Data) -> list[str]:
    """Return the names that the spec takes out of the model, by retiring them or by reading them as other classes."""
    renamed = [old for old in data.renamed_classes if not is_among(old, data.renamed_classes.values())]
    return [*data.retired_classes, *renamed]


def merge_spellings(counts: Mapping[str, int], known: Sequence[str]) -> dict[str, str]:
    """Map each variant spelling to its class's name: a known one, or else the commonest without a full stop."""
    names = {class_key(name): name for name in known}
    spellings = defaultdict(list)
    for spelling in counts:
        spellings[class_key(spelling)].append(spelling)
    renamed: dict[str, str] = {}
    for key, group in spellings.items():
        name = names.get(key) or min(group, key=lambda spelling: (spelling.endswith("."), -counts[spelling], spelling))
        renamed |= {spelling: name for spelling in group if spelling != name}
    return renamed


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that 2 comes before 10."""
    return sorted(names, key=lambda name: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name))
