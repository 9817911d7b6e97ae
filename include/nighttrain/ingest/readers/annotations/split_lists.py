"""The text files in which a data set lists the images of each split, and the data.yaml that may name them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from nighttrain.errors import DataError
from nighttrain.ingest.readers.annotations.base import read_text
from nighttrain.ingest.readers.media_files import is_image_name, path_parts
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName
from nighttrain.spec.yaml_file import is_too_deep

_LIST_FOLDERS = ("meta", "lists", "splits", "imagesets")
_LIST_NAME = re.compile(rf"(\w+[_-])?(?P<split>{'|'.join(SPLIT_FOLDERS)})[_-]?(list|images|files|set|split)?\d*\.txt")
_LABEL_AFTER_THE_PATH = re.compile(r"[\s,;]+-?\d+$")
_MOST_YAML_ENTRIES = 100


@dataclass(frozen=True)
class SplitList:
    file: Path
    split: SplitName
    images: list[str] = field(default_factory=list)
    folder: tuple[str, ...] = ()
    """The last parts of a folder whose images all belong to the split."""


def lists_images(path: Path) -> bool:
    """Return whether a text file starts with the name of an image, which no YOLO label does."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(2000).replace(b"\0", b"").decode(errors="ignore").strip()
        return is_image_name(re.split("[\r\n]", start)[0].strip())
    return False


def split_lists_in(folder: Path, encoding: str | None) -> list[SplitList]:
    """Return the lists that a data.yaml in the folder names, or else those whose own names give their split."""
    entries = sorted(entry for entry in folder.glob("*") if not entry.name.startswith("."))
    configs = [entry for entry in entries if entry.suffix.lower() in (".yaml", ".yml") and entry.is_file()]
    named = [each for config in configs for each in _named_in_yaml(config, encoding)]
    if any(each.images for each in named):
        return named
    inner = [file for entry in entries if entry.name.lower() in _LIST_FOLDERS for file in sorted(entry.glob("[!.]*"))]
    images = {entry.stem for entry in entries if is_image_name(entry.name)}
    return named + [
        _read_list(file, split, encoding)
        for file in (*entries, *inner)
        if (split := _split_of_list(file.name)) and file.stem not in images and file.is_file()
    ]


def _split_of_list(name: str) -> SplitName | None:
    match = _LIST_NAME.fullmatch(name.lower().replace("trainval", "train"))
    return SPLIT_FOLDERS[match["split"]] if match else None


def _read_list(file: Path, split: SplitName, encoding: str | None) -> SplitList:
    lines = (line.strip() for line in read_text(file, str(file), encoding).splitlines())
    return SplitList(file, split, [_LABEL_AFTER_THE_PATH.sub("", line).strip(' "') for line in lines if line])


def _named_in_yaml(config: Path, encoding: str | None) -> Iterator[SplitList]:
    content = None
    with suppress(yaml.YAMLError, DataError):  # Any YAML file may lie here. A faulty data.yaml is reported elsewhere.
        text = read_text(config, str(config), encoding)
        if re.search(r"^(names|nc)\s*:", text, re.MULTILINE) and not is_too_deep(text):
            content = yaml.load(text, yaml.BaseLoader)
    if not isinstance(content, dict):
        return
    for key in ("train", "val", "valid", "test"):
        values = content[key] if isinstance(content.get(key), list) else [content.get(key)]
        for value in values[:_MOST_YAML_ENTRIES]:
            parts = path_parts(value) if isinstance(value, str) else ()
            if not parts:
                continue
            if not parts[-1].lower().endswith(".txt"):
                yield SplitList(config, SPLIT_FOLDERS[key], folder=parts)
            elif file := _find_list(config.parent, parts):
                yield _read_list(file, SPLIT_FOLDERS[key], encoding)


def _find_list(folder: Path, parts: tuple[str, ...]) -> Path | None:
    """Find a list from the end of its path, since the start is often a folder of another machine."""
    for start in range(max(0, len(parts) - 4), len(parts)):
        with suppress(OSError, ValueError):
            if (file := folder.joinpath(*parts[start:])).is_file():
                return file
    return None
