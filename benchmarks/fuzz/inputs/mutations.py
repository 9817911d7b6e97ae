"""Ways to spoil bytes, text and trees of values, whatever their format."""

import copy
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from random import Random
from typing import Any

from benchmarks.fuzz.inputs import hostile

_MARKS = (b"\0", b"\n", b"\r", b'"', b",", b"\xff", b"\xef\xbb\xbf", b"\xff\xfe", b"\xff" * 9 + b"\x01", b"\x80")
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp932", "cp949", "cp1251")
_RAW = "a place for raw text"


def spoil_bytes(random: Random, content: bytes, tokens: Sequence[bytes] = _MARKS) -> bytes:
    spoiled = bytearray(content)
    for _ in range(random.choice((1, 1, 1, 2, 3, 8))):
        at, size = random.randrange(len(spoiled) + 1), random.choice((1, 1, 2, 4, 8, 40))
        match random.randrange(12):
            case 0:
                del spoiled[at:]
            case 1:
                del spoiled[at : at + size]
            case 2:
                spoiled[at:at] = spoiled[at : at + size] * random.choice((1, 2, 100))
            case 3 | 4:
                spoiled[at:at] = random.choice(tokens)
            case 5:
                spoiled[at : at + size] = random.randbytes(size)
            case _:
                spoiled = bytearray(overwrite(random, bytes(spoiled)))
    return bytes(spoiled)


def overwrite(random: Random, content: bytes) -> bytes:
    """Flip a bit, or put an extreme number in a field. Nothing moves, so offsets elsewhere stay right."""
    if not content:
        return content
    at, width = random.randrange(len(content)), random.choice((0, 0, 1, 2, 4, 4, 8))
    if width:
        at -= at % width
        new = hostile.integer(random, 8 * width, signed=False).to_bytes(width, "little")
    else:
        new = bytes([content[at] ^ 1 << random.randrange(8)])
    return (content[:at] + new + content[at + len(new) :])[: len(content)]


def replace_one(random: Random, content: str, pattern: str, new: str) -> str:
    """Of the pattern's matches."""
    if not (matches := list(re.finditer(pattern, content))):
        return content
    start, end = random.choice(matches).span()
    return content[:start] + new + content[end:]


def spoil_tree(random: Random, tree: Any, value: Callable[[Random], object] = hostile.value) -> Any:
    """A copy of lists and mappings in which a few parts are replaced, removed, renamed or copied from elsewhere."""
    tree = copy.deepcopy(tree)
    for _ in range(random.choice((1, 1, 2, 3))):
        if not (places := list(_places(tree))):
            break
        (parent, key), (other, other_key) = random.choice(places), random.choice(places)
        match random.randrange(8):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(parent, dict):
                parent[hostile.text(random)[:200]] = parent.pop(key)
            case _:
                parent[key] = copy.deepcopy(value(random))
    return tree


def spoiled_json(random: Random, tree: Any) -> str:
    """Also with what no serialiser would write: nesting without end, and numbers of thousands of digits."""
    if random.random() < 0.85:
        return json.dumps(spoil_tree(random, tree))
    raw = (hostile.nested(random, "[", "1", "]"), hostile.nested(random, '{"a":', "1", "}"), "9" * 5000, "1e999")
    return json.dumps(spoil_tree(random, tree, lambda _: _RAW)).replace(f'"{_RAW}"', random.choice(raw))


def as_saved(random: Random, content: str, tokens: Sequence[bytes] = _MARKS) -> bytes:
    """Text as bytes: mostly UTF-8, and sometimes damaged."""
    saved = content.encode(random.choice(_ENCODINGS), "replace") if random.random() < 0.1 else hostile.encoded(content)
    return spoil_bytes(random, saved, tokens) if random.random() < 0.35 else saved


def sometimes_gzipped(random: Random, content: bytes) -> bytes:
    """Whole, damaged, or with 300 MB behind it."""
    if random.random() > 0.12:
        return content
    packed = gzip.compress(content, mtime=0)
    if random.random() < 0.015:
        return packed + _ten_megabytes(random.choice((b"\0", b"\n", b"1,a\n", b"{}\n", b"\xc3\xa9\n"))) * 30
    return spoil_bytes(random, packed) if random.random() < 0.5 else packed


def zipped(members: Mapping[str, bytes], before: bytes = b"") -> bytes:
    buffer = io.BytesIO(before)
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@cache
def _ten_megabytes(filling: bytes) -> bytes:
    return gzip.compress(filling * (10_000_000 // len(filling)), mtime=0)


def _places(tree: Any) -> Iterator[tuple[Any, Any]]:
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(tree[key])
