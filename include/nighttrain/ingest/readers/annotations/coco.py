"""The COCO format, which has one JSON file for many images."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from nighttrain.errors import DataError, quote
from nighttrain.features.boxes.cells import Box
from nighttrain.ingest.readers.annotations.base import (
    Annotation,
    AnnotationError,
    class_name,
    number,
    read_text,
    stated_size,
)

_LISTS = ("images", "annotations", "categories")


def read_coco(path: Path, name: str, encoding: str | None) -> dict[PurePosixPath, Annotation] | None:
    """Return the annotation of each image by its file name, or None if the file is JSON of another kind."""
    text = read_text(path, name, encoding)
    if not any(f'"{key}"' in text for key in _LISTS):
        return None
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{name}, line {error.lineno}: expected COCO JSON, and it is not valid JSON ({error.msg}). Export it again."
        ) from None
    except (RecursionError, ValueError):
        raise DataError(
            f"{name}: expected COCO JSON, got values nested hundreds of levels deep or a number of thousands of "
            "digits. Export it again."
        ) from None
    if not isinstance(content, dict) or not all(isinstance(content.get(key), list) for key in _LISTS):
        return None

    categories = _by_id(content, "categories", "name", name)
    classes = {id_: class_name(entry["name"]) for id_, entry in categories.items()}
    images = _by_id(content, "images", "file_name", name)
    objects: dict[str | None, dict[str, Any]] = defaultdict(dict)
    for position, found in enumerate(content["annotations"], 1):
        image = _id(found.get("image_id")) if isinstance(found, dict) else None
        if image not in images:
            raise DataError(
                f'{name}, annotation {position}: expected the id of one of the "images" as image_id, '
                f"got {quote(image)}. Remove the annotation, or list its image."
            )
        objects[image][f"{name}, annotation {position}"] = found

    annotations = {}
    for id_, entry in images.items():
        file = PurePosixPath(str(entry["file_name"]).strip().replace("\\", "/"))
        if file in annotations:
            raise DataError(f'{name}: two of the "images" have the file_name {quote(file, 200)}. Merge them.')
        try:
            boxes = {place: _box(found, place, classes) for place, found in objects[id_].items()}
            annotations[file] = Annotation(boxes, stated_size(entry.get("width"), entry.get("height")))
        except AnnotationError as error:
            annotations[file] = Annotation(problem=str(error))
    return annotations


def _by_id(content: dict[str, Any], key: str, field: str, name: str) -> dict[str, dict[str, Any]]:
    """Index the list under `key` by id. Raise DataError if an entry lacks its id or `field`, or repeats an id."""
    entries: dict[str, dict[str, Any]] = {}
    for position, entry in enumerate(content[key], 1):
        place = f'{name}, entry {position} of "{key}"'
        if not isinstance(entry, dict) or entry.get("id") is None or entry.get(field) in (None, ""):
            raise DataError(f'{place}: expected the keys "id" and "{field}", got {quote(entry)}. Add them.')
        if _id(entry["id"]) in entries:
            raise DataError(f"{place}: the id {quote(entry['id'])} is used twice. Give each entry its own.")
        entries[_id(entry["id"])] = entry
    return entries


def _id(value: object) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _box(found: dict[str, Any], place: str, classes: dict[str, str]) -> Box:
    edges = found.get("bbox")
    category = _id(found.get("category_id"))
    if not isinstance(edges, list) or len(edges) != 4:
        raise AnnotationError(f"{place}: expected [left, top, width, height] as bbox, got {quote(edges)}. Correct it.")
    if category not in classes:
        raise AnnotationError(
            f'{place}: expected the id of one of the "categories" as category_id, got {quote(category)}. Correct it.'
        )
    left, top, width, height = (number(edge, place, "each part of bbox") for edge in edges)
    crowd = _id(found.get("iscrowd")).lower() in ("1", "true")
    return Box(classes[category], left, top, left + width, top + height, crowd)
