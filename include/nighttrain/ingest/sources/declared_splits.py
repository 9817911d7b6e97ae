"""Keeping the splits that a data set declares in lists or in its file names, rather than in top-level folders."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial
from pathlib import Path

from nighttrain.errors import counted, listing, quote
from nighttrain.features.schema import fold
from nighttrain.ingest.inference.labels import label_name
from nighttrain.ingest.inference.profiling import ProfiledSources
from nighttrain.ingest.readers.annotated_images import AnnotatedImages
from nighttrain.ingest.readers.annotations.split_lists import SplitList, split_lists_in
from nighttrain.ingest.readers.media_files import ClassFolder, FilesByName, is_media_name
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.discovery import FoundSource
from nighttrain.ingest.sources.files import source_name
from nighttrain.ingest.sources.patterns import display_path
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName, split_named_by
from nighttrain.store import in_bucket

Splits = dict[Path, SplitName]

_IMAGE_SOURCES = ClassFolder, AnnotatedImages
# An image that is in several lists goes to the last of these, so that no test image is trained on.
_PRECEDENCE = ("validation", "train", "test")


def with_declared_splits(
    settings: IngestSettings, found: Sequence[FoundSource], keep: bool
) -> tuple[list[FoundSource], list[str]]:
    """Return the sources divided as the data set declares, and warnings. Without `keep`, they are left as they are."""
    own = [each for each in found if not each.is_test_source]
    if not own or any(each.split for each in own) or settings.data.split.declared is False:
        return list(found), []
    warnings: list[str] = []
    splits = _from_lists(settings, own, warnings) or _from_names(settings, own, warnings)
    if not splits:
        return list(found), warnings
    if not keep:
        held_out = min(file for file, split in splits.items() if split != "train")
        return list(found), [
            f"The data set declares splits of its own, and has {source_name(settings, held_out)} in the "
            f"{splits[held_out]} split. They are pooled, as for the current release. To keep them, set "
            "data.split.declared: true, and run once with force, since that release has trained on some of those "
            "rows. To end this warning, set it to false."
        ]
    return [part for each in found for part in _divided(each, splits)], warnings


def split_column_warnings(settings: IngestSettings, profiled: ProfiledSources) -> list[str]:
    """Warn of a column that says which rows are for testing."""
    if settings.data.split.declared is False:
        return []
    splits: dict[str, set[SplitName | None]] = defaultdict(set)
    for source, profile in profiled:
        for name, cells in profile.columns.items():
            if fold(name) != fold(label_name(settings, source)):
                splits[name] |= {SPLIT_FOLDERS.get(word) for word in cells.words}
    return [
        f"Column {quote(name)} seems to give each row's split, but the rows are pooled and split anew. To keep its "
        "splits, export each to its own file, such as train.csv and test.csv. To end this warning, set "
        "data.split.declared: false."
        for name, named in splits.items()
        if "train" in named and None not in named and len(named) > 1
    ]


def _files(found: FoundSource) -> Sequence[Path]:
    return found.source.files() if isinstance(found.source, _IMAGE_SOURCES) else [found.source.path]


def _divided(found: FoundSource, splits: Splits) -> list[FoundSource]:
    source = found.source
    if found.is_test_source:
        return [found]
    if not isinstance(source, _IMAGE_SOURCES):
        return [replace(found, split=splits.get(source.path))]
    groups = defaultdict(list)
    for file in source.files():
        groups[splits.get(file)].append(file)
    return [replace(found, source=source.only(files), split=split) for split, files in groups.items()]


def _from_lists(settings: IngestSettings, own: Sequence[FoundSource], warnings: list[str]) -> Splits:
    by_day: dict[date | None, list[Path]] = defaultdict(list)
    for each in own:
        if isinstance(each.source, _IMAGE_SOURCES):
            by_day[each.day] += each.source.files()
    lists_in = cache(partial(split_lists_in, encoding=settings.data.encoding))
    listed: dict[Path, set[SplitName]] = {}
    for files in by_day.values():
        lists = [each for folder in _folders_near(settings, files) for each in lists_in(folder)]
        listed |= _listed(files, lists)
        unmatched = [each for each in lists if each.images and not listed and is_media_name(each.images[0])]
        if unmatched and not settings.data.dated:
            warnings.append(
                f"{source_name(settings, unmatched[0].file)} lists images such as {quote(unmatched[0].images[0])}, and "
                "none of them is in data.source, so its split is not kept. Correct the names."
            )
    splits = {file: max(names, key=_PRECEDENCE.index) for file, names in listed.items()}
    unlisted = [file for files in by_day.values() for file in files if file not in splits]
    if len({*splits.values(), *(["train"] if unlisted else [])}) < 2:  # One part, given alone, is split like any data.
        return {}

    def describe(files: Sequence[Path]) -> str:
        return f"{counted(len(files), 'image')}, such as {source_name(settings, files[0])}"

    if in_both := [file for file, names in listed.items() if {"train", "test"} <= names]:
        warnings.append(
            f"The lists of both training and test images have {describe(in_both)}. They are only tested on."
        )
    if unlisted and "train" in splits.values():
        warnings.append(f"No list of a split has {describe(unlisted)}. They count as training images.")
    return splits


def _folders_near(settings: IngestSettings, files: Sequence[Path]) -> list[Path]:
    """Return the folder of the images and those just above it. In a bucket, only what the spec names is downloaded."""
    top = _common_folder(files)
    folders = [top, *top.parents[: 2 if settings.data.dated or top.parent.name.lower() == "images" else 1]]
    if not in_bucket(settings.data.source):
        return folders
    source = re.split(r"[{*?[]", settings.data.source)[0].rstrip("/")
    return [folder for folder in folders if display_path(folder).startswith(source)]


def _listed(files: Sequence[Path], lists: Sequence[SplitList]) -> dict[Path, set[SplitName]]:
    """Return the splits that claim each image. A list goes before a folder, and then the longest match of the path."""
    images = FilesByName(files if lists else ())
    claims: dict[Path, dict[tuple[bool, int], set[SplitName]]] = defaultdict(lambda: defaultdict(set))
    for each in lists:
        for entry in each.images:
            found, shared_folders = images.find(entry)
            for file in found:
                claims[file][True, shared_folders].add(each.split)
        if each.folder:
            for file in files:
                if f"/{'/'.join(each.folder)}/" in file.as_posix():
                    claims[file][False, len(each.folder)].add(each.split)
    return {file: by_strength[max(by_strength)] for file, by_strength in claims.items()}


def _from_names(settings: IngestSettings, own: Sequence[FoundSource], warnings: list[str]) -> Splits:
    """Return the splits that names such as test-00001.parquet or cat/test/1.jpg give.

    They count only if some names say train, because blood_test.csv on its own is no test split.
    """
    top = _common_folder([file for each in own for file in _files(each)])
    splits: Splits = {}
    for each in own:
        # The class may be trains or test tubes, and its files may be named after it.
        class_name = each.source.class_name if isinstance(each.source, ClassFolder) else None
        misleading = class_name if class_name and split_named_by([class_name]) else ""
        for file in _files(each):
            names = (name.replace(misleading, "") for name in file.absolute().parts[len(top.parts) :])
            if split := next(filter(None, map(_only_split_in, names)), None):
                splits[file] = split
    if "train" in splits.values():
        return splits if len(set(splits.values())) > 1 else {}
    tested = [file for file, split in splits.items() if split == "test"]
    if 0 < len(tested) < sum(len(_files(each)) for each in own) and not settings.data.test_source:
        warnings.append(
            f"The names of {listing([source_name(settings, file) for file in tested], 2)} suggest test data, but no "
            "others say train, so all are pooled. To hold them out, name them in data.test_source. To end this "
            "warning, set data.split.declared: false."
        )
    return {}


def _only_split_in(name: str) -> SplitName | None:
    """Return the split that a name gives, unless it gives several, as train_test_split does."""
    splits = {SPLIT_FOLDERS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_FOLDERS}
    return splits.pop() if len(splits) == 1 else None


def _common_folder(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath(list({file.parent.absolute() for file in files})))
