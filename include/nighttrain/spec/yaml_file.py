"""Reading a YAML file that a person wrote, and keeping the line of each key for messages.

Scalars stay text, and the model that they are for gives them a type. YAML's own guesses would turn a column named
`no` into False, `010` into 8 and `1e-3` into a string.
"""

import codecs
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nighttrain.errors import SpecError, quote

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
Place = tuple[str | int, ...]


@dataclass
class YamlFile:
    name: str
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    _characters: int = 0
    """Of the keys and values so far, with each alias written out."""

    @classmethod
    def read(cls, path: Path, what: str) -> "YamlFile":
        try:
            with path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise SpecError(f"{path}: cannot read the {what} ({error.strerror}). Check the path.") from None
        if len(raw) > MAX_BYTES:
            raise SpecError(f"{path}: a {what} is a YAML file of at most {MAX_BYTES:,} bytes, and this is larger.")
        utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = raw.decode("utf-16" if utf16 else "utf-8-sig")
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise SpecError(f"{path}, line {line}: the {what} is not UTF-8 text. Save it as UTF-8.") from None
        return cls.parse(text, str(path))

    @classmethod
    def parse(cls, text: str, name: str) -> "YamlFile":
        file = cls(name)
        try:
            if is_too_deep(text):
                raise SpecError(f"{name}: it is nested more than {MAX_DEPTH} levels deep. Check its brackets.")
            root = yaml.compose(text, _Loader)
        except yaml.MarkedYAMLError as error:
            raise SpecError(_syntax_message(name, text, error)) from None
        except (yaml.YAMLError, UnicodeError):
            raise SpecError(f"{name}: expected YAML text, and it holds control characters.") from None
        file.content = None if root is None else file._value(root, ())
        return file

    def where(self, place: Place) -> str:
        """`spec.yaml, line 4`: the line of the key, or of the nearest key above it that the file has."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.name}, line {self.lines[place]}" if place else self.name

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        self._characters += sum(len(text) for text in (node.value, *place[-1:]) if isinstance(text, str))
        if len(self.lines) > MAX_VALUES or len(place) > MAX_DEPTH or self._characters > MAX_BYTES:
            raise SpecError(
                f"{self.name}: it expands past {MAX_VALUES:,} values, {MAX_BYTES:,} characters or {MAX_DEPTH} levels. "
                "Check its aliases."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise SpecError(f"{self.name}, line {line}: expected a key. Put a value that starts with {{ in quotes.")
            if key in mapping:
                first = self.lines[*place, key]
                raise SpecError(f"{self.name}, line {line}: {quote(key)} already stands on line {first}. Keep one.")
            self.lines[*place, key] = line
            mapping[key] = self._value(value_node, (*place, key))
        return mapping


def is_too_deep(text: str) -> bool:
    depth = 0
    for event in yaml.parse(text, _Loader):  # Unlike composing, this does not recurse.
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            return True
    return False


def _syntax_message(name: str, text: str, error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    lines = text.splitlines() or [""]
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line:
        advice = "Indent with spaces, not tabs."
    elif "\N{NO-BREAK SPACE}" in text:
        advice = "The file holds no-break spaces, as pasted text often does. Type plain spaces in their place."
    elif "\\" in line:
        advice = "Write a path with / or in single quotes."
    else:
        advice = "Check the indentation, and put a value that holds {, *, % or a colon in quotes."
    return f"{name}, line {number + 1}: this is not valid YAML ({error.problem}): {quote(line.strip())}. {advice}"
