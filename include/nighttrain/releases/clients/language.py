"""What the generator must know of a programming language."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    name: str
    template: str
    file_name: Callable[[str], str]
    """This makes the client's file name from the pipeline's name."""
    literal: Callable[[str], str]
    """This quotes any text as a string literal."""
    style: Callable[[str], str]
    """This spells a name as the language spells its arguments."""
    reserved: Collection[str]
    """These are the keywords, and the names that the template uses beside an argument or a field."""
    needs_portable_file: bool = False
    array_dtypes: Collection[str] | None = None
    """The types of array that the template can pass, if it cannot pass all. A new feature type may have another."""

    def identifiers(self, names: Iterable[str]) -> dict[str, str]:
        """Give each tensor an identifier of its own. It depends only on the names, so it is stable in a contract."""
        identifiers: dict[str, str] = {}
        for name in sorted(names):
            identifier = self.style(name)
            while identifier in self.reserved or identifier in identifiers.values():
                identifier += "_"
            identifiers[name] = identifier
        return identifiers


def snake_case(name: str) -> str:
    return "_".join(_words(name)).lower()


def camel_case(name: str) -> str:
    first, *others = _words(name)
    return first.lower() + "".join(word.capitalize() for word in others)


def type_name(pipeline: str) -> str:
    """Return the start of the names of a client's types, such as BikeDemand."""
    return "".join(word.capitalize() for word in _words(pipeline))


def _words(name: str) -> list[str]:
    """Split a name into ASCII words, of which the first begins with a letter."""
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return words if words and words[0][0].isalpha() else ["the", *words]
