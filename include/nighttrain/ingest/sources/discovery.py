"""Finding the sources that a run reads, from `data.source` and `data.test_source`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from nighttrain.cloud import Access
from nighttrain.errors import DataError, SpecError, counted, listing, quote, suggestion
from nighttrain.features.base import MediaType
from nighttrain.features.boxes import BoxesType
from nighttrain.features.registry import media_type_of_name
from nighttrain.ingest.readers import Source, is_table_name, open_table
from nighttrain.ingest.readers.media_files import ClassFolder, commonest_type, is_media_name
from nighttrain.ingest.readers.tables.idx import is_idx_labels
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.annotated import annotated_sources, no_annotations
from nighttrain.ingest.sources.files import CLUTTER, files_under, glob_paths, source_name
from nighttrain.ingest.sources.function import function_sources
from nighttrain.ingest.sources.lakes.layout import LakeLayout
from nighttrain.ingest.sources.patterns import as_glob, as_regex, day_of, display_path, objects_matching, on_disk
from nighttrain.ingest.sources.samples import sample_source
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName, split_named_by
from nighttrain.spec.dates import Window
from nighttrain.spec.sections.data import DATE_MARK, EXAMPLE_PREFIX
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.store import Store, in_bucket

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoundSource:
    source: Source
    day: date | None = None
    split: SplitName | None = None
    """The split of all its rows, if the file's name or folder gives one."""
    is_test_source: bool = False
    """Whether it comes from `data.test_source`, which is read whole whatever its dates are."""


def find_sources(settings: IngestSettings, window: Window, store: Store | None) -> list[FoundSource]:
    """Return the run's sources, in a stable order. Partitions outside the window are not opened."""
    data = settings.data
    if data.function:
        sources = [FoundSource(source, day) for day, source in function_sources(settings, window, store)]
        if not sources:
            raise DataError(f"data.source {data.function} gave no rows for the days {window}. Check its query.")
    elif DATE_MARK.search(data.source):
        days = _paths_by_day(settings, window)
        sources = [
            FoundSource(source, day, split)
            for day in sorted(days)
            for source, split in _sources_for_task(settings, days[day])
        ]
        if not sources:
            hint = (
                "" if in_bucket(data.source) else _describe_available_days(settings, window)
            )  # A bucket is too slow to search.
            raise DataError(f"data.source {quote(settings.locate(data.source), 200)} has no data {window}.{hint}")
    else:
        sources = [
            FoundSource(source, None, split)
            for source, split in _sources_of_key(settings, "data.source", data.source, window.last)
        ]
    if not data.test_source:
        return sources
    test_sources = [
        FoundSource(source, split="test", is_test_source=True)
        for source, _ in _sources_of_key(settings, "data.test_source", data.test_source)
    ]
    sources = list(_without(sources, test_sources))
    if not sources:
        raise SpecError(f"{settings.file.name}: data.test_source takes all of data.source. Give it rows of its own.")
    return sources + test_sources


def sources_in(
    settings: IngestSettings, paths: Sequence[Path], last_day: date = date.max
) -> list[tuple[Source, SplitName | None]]:
    """Return the sources among some files and folders, each with the split that its folder names."""
    layout = LakeLayout(settings, last_day)
    files = layout.current_files(paths, files_under(paths))
    kind = commonest_type(file.name for _, file in files)
    media = [(root, file) for root, file in files if kind and media_type_of_name(file.name) is kind]
    tables = [(root, file) for root, file in files if root == file or is_table_name(file.name)]
    tables = [(root, file) for root, file in tables if not is_media_name(file.name)]
    class_folders = len({file.parent for _, file in media if file.parent.name.lower() not in SPLIT_FOLDERS}) > 1
    if kind and (not tables or (class_folders and not settings.data.label)):
        chosen = media
        sources = list(_class_folders(settings, kind, media))
    else:
        chosen = tables or files
        not_media = [*settings.data.drop, *settings.data.types, settings.data.label or "", settings.data.id or ""]
        sources = [
            (
                open_table(
                    file,
                    source_name(settings, file),
                    settings.data,
                    settings.data.label,
                    settings.file.parent,
                    not_media,
                    settings.media_search,
                ),
                _split_of_file(root, file),
            )
            for root, file in chosen
            if not is_idx_labels(file)
        ]
        sources = [(layout.with_partition_columns(source), split) for source, split in sources]
    others = {file for _, file in files} - {file for _, file in chosen}
    if ignored := sorted(file.name for file in others if chosen is media or not is_media_name(file.name)):
        log.info("Passed over %s of other kinds: %s.", counted(len(ignored), "file"), listing(ignored, 3))
    return sources


def has_files(pattern: str, access: Access) -> bool:
    """Return whether a full path, without {date}, matches anything that `find_sources` would look at."""
    if in_bucket(pattern):
        return any(not any(map(CLUTTER.fullmatch, name.split("/"))) for name in objects_matching(pattern, access))
    return bool(files_under(glob_paths(Path(pattern))))


def _without(sources: Sequence[FoundSource], held_out: Sequence[FoundSource]) -> Iterator[FoundSource]:
    """Leave out the sources that are held out. Of a class folder, a glob may hold out only some files."""
    paths = {each.source.path for each in held_out}
    files = {file for each in held_out for file in each.source.files()}
    for each in sources:
        if not isinstance(each.source, ClassFolder):
            yield from [] if each.source.path in paths else [each]
        elif kept := [file for file in each.source.files() if file not in files]:
            yield replace(each, source=each.source.only(kept))


def _sources_for_task(
    settings: IngestSettings, paths: Sequence[Path], last_day: date = date.max
) -> list[tuple[Source, SplitName | None]]:
    """Return the sources among the paths. A task with boxes also needs their annotation files."""
    if TASK_KEYS[settings.task].label_type != BoxesType.name:
        return sources_in(settings, paths, last_day)
    sources = annotated_sources(settings, paths)
    if not sources and files_under(paths):
        raise no_annotations(settings, paths)
    return sources


def _sources_of_key(
    settings: IngestSettings, key: str, value: str, last_day: date = date.max
) -> list[tuple[Source, SplitName | None]]:
    example = value.startswith(EXAMPLE_PREFIX)
    path = sample_source(value.removeprefix(EXAMPLE_PREFIX)) if example else on_disk(settings, value)
    paths = glob_paths(path)
    if not paths:
        hint = suggestion(path.name, [near.name for near in path.parent.iterdir()]) if path.parent.is_dir() else ""
        raise DataError(
            f"{settings.file.name}: {key} is {quote(value, 200)}, and there is nothing at {display_path(path)}.{hint} "
            "A relative path starts at the spec's folder."
        )
    if sources := _sources_for_task(settings, paths, last_day):
        return sources
    until = f" for the days until {last_day}" if settings.data.date_column and last_day < date.max else ""
    raise DataError(
        f"{settings.file.name}: {key} is {quote(value, 200)}, and there are no files in {display_path(path)}{until}."
    )


def _paths_by_day(settings: IngestSettings, window: Window) -> dict[date, list[Path]]:
    """Return the paths that `data.source` matches on each day of the window.

    The dated names are listed once, because a window may have no first day. Only the folders of the window's days are
    opened.
    """
    parts = on_disk(settings, settings.data.source, window).parts
    start = next(index for index, part in enumerate(parts) if "{date" in part)
    end = len(parts) if "**" in parts else max(index for index, part in enumerate(parts, 1) if "}" in part)
    folder = Path(*parts[:start])
    dated = str(Path(*parts[start:end]))
    inside = parts[end:]
    pattern = re.compile(f"(?:^|/){as_regex(dated)}$")
    days: dict[date, list[Path]] = defaultdict(list)
    for path in glob_paths(folder / as_glob(dated)):
        match = pattern.search(path.as_posix())
        day = day_of(match) if match else None
        if day and day in window:
            days[day] += glob_paths(path.joinpath(*inside))
    return {day: paths for day, paths in days.items() if paths}


def _describe_available_days(settings: IngestSettings, window: Window) -> str:
    days = _paths_by_day(settings, Window(last=window.last))  # Later days must not affect a run, nor its errors.
    return f" It has days from {min(days)} to {max(days)}." if days else " It matches no file on any earlier day."


def _class_folders(
    settings: IngestSettings, kind: MediaType, media: Sequence[tuple[Path, Path]]
) -> Iterator[tuple[Source, SplitName | None]]:
    """Yield a source for each class. A file's class is its first folder, not counting `train` or `test`."""
    by_parent = defaultdict(list)
    for root, file in media:
        top = file.parent if root == file else root
        by_parent[top, file.parent].append(file)
    only_one = len(by_parent) == 1
    relative = {parent.relative_to(root).parts for root, parent in by_parent}
    names = {below[:1] for below in relative}
    # If some top folders are classes, then one named "train" is a class too, as in a data set of vehicles.
    has_splits = all(not top or top[0].lower() in SPLIT_FOLDERS for top in names)
    # Longer names, such as seg_train and test_set, are splits only if there are class folders inside.
    has_splits |= all(len(below) > 1 and split_named_by(below[:1]) for below in relative)
    groups: dict[tuple[Path, str | None, SplitName | None], list[Path]] = defaultdict(list)
    for (root, parent), files in by_parent.items():
        parts = parent.relative_to(root).parts
        depth = 1 if has_splits and parts else 0
        split = split_named_by(parts[:1]) if depth else None
        if len(parts) > depth:
            groups[root.joinpath(*parts[: depth + 1]), parts[depth], split] += files
        else:  # A glob matched the class folders themselves, or these files have no class.
            class_name = None if any(names) or only_one else parent.name
            groups[parent, class_name, split] += files
    for (folder, class_name, split), files in groups.items():
        yield ClassFolder(folder, source_name(settings, folder), kind, files, class_name, settings.data.label), split


def _split_of_file(root: Path, file: Path) -> SplitName | None:
    if re.match(r"(t10k|test).images.idx", file.name) and root != file:
        return "test"
    folders = file.relative_to(root).parts[:-1]
    return SPLIT_FOLDERS.get(folders[0].lower()) if folders else None
