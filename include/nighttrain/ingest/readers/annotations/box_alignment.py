"""Aligning an annotation's boxes with its image: rotating, scaling and clipping them, and reporting faulty ones."""

from typing import NamedTuple

from nighttrain.features.boxes.cells import Box, ImageBoxes
from nighttrain.features.image.decoding import Geometry
from nighttrain.ingest.readers.annotations.base import Annotation
from nighttrain.ingest.readers.base import Remark


class _Transform(NamedTuple):
    """The steps that make a stored image upright, in the order in which they are applied."""

    transpose: bool = False
    flip_left_right: bool = False
    flip_top_bottom: bool = False


# The keys are EXIF orientations.
_TO_UPRIGHT = {
    2: _Transform(flip_left_right=True),
    3: _Transform(flip_left_right=True, flip_top_bottom=True),
    4: _Transform(flip_top_bottom=True),
    5: _Transform(transpose=True),
    6: _Transform(transpose=True, flip_left_right=True),
    7: _Transform(transpose=True, flip_left_right=True, flip_top_bottom=True),
    8: _Transform(transpose=True, flip_top_bottom=True),
}
_TOLERATED_OVERHANG = 1.5  # In pixels. Formats and tools differ by one on where an image ends.
_SMALLEST_SIDE = 0.5  # In pixels.


def align_boxes(
    annotation: Annotation, image: Geometry, drawn_on: str | None, name: str
) -> tuple[ImageBoxes, list[Remark]]:
    """Return the boxes in pixels of the upright image, and remarks on those that were clipped or left out.

    `drawn_on` is `data.boxes_drawn_on`, and `name` is the name of the image.
    """
    remarks = []
    on_stored = _is_drawn_on_stored(annotation, image) if drawn_on is None else drawn_on == "stored"
    if on_stored is None and annotation.boxes:
        message = (
            f"{name}: its EXIF tag turns it, and its annotation does not tell whether the boxes were drawn before or "
            "after that, so after was assumed. Look at them in TensorBoard, and set data.boxes_drawn_on to upright or "
            "stored."
        )
        remarks.append(Remark("images that EXIF turns", message))
    transform = _TO_UPRIGHT.get(image.orientation, _Transform()) if on_stored else _Transform()
    actual_size = (image.height, image.width) if transform.transpose else (image.width, image.height)
    frame = (1, 1) if annotation.in_shares else annotation.size or actual_size
    if annotation.boxes and annotation.size not in (None, actual_size):
        message = (
            f"{name}: it has {actual_size[0]}x{actual_size[1]} pixels and its annotation says "
            f"{frame[0]:g}x{frame[1]:g}, so the boxes were scaled to it. If it was cropped or is another image, "
            "annotate it again."
        )
        remarks.append(Remark("images of another size than annotated", message))

    kept: list[Box] = []
    for place, given in annotation.boxes.items():
        box = _upright(given, frame, transform, image)
        clipped = _clipped(box, image)
        described = (
            f"{place}: the box from ({given.left:g}, {given.top:g}) to ({given.right:g}, {given.bottom:g}), in a "
            f"frame of {frame[0]:g}x{frame[1]:g},"
        )
        if fault := _fault(box, clipped, kept):
            kind, reason = fault
            message = f"{described} {reason}, and was left out. Correct it, or remove it."
            remarks.append(Remark(f"{kind} boxes", message, left_out=True))
            continue
        overhang = max(-box.left, -box.top, box.right - image.width, box.bottom - image.height)
        if overhang > _TOLERATED_OVERHANG:
            message = f"{described} reaches out of the image, and was cut to it."
            remarks.append(Remark("boxes cut at the frame", message))
        kept.append(clipped)
    return ImageBoxes(image.width, image.height, kept), remarks


def _is_drawn_on_stored(annotation: Annotation, image: Geometry) -> bool | None:
    """Return whether the boxes were drawn before the EXIF rotation, or None if that cannot be told.

    Only a quarter turn can be told, because it swaps the width and height that the annotation states.
    """
    if image.orientation not in _TO_UPRIGHT:
        return False
    if annotation.size is None or not _TO_UPRIGHT[image.orientation].transpose:
        return None
    stated_width, stated_height = annotation.size
    # This is positive if both are landscape or both portrait, and zero if either is square.
    agreement = (stated_width - stated_height) * (image.width - image.height)
    return agreement < 0 if agreement else None


def _upright(box: Box, frame: tuple[float, float], transform: _Transform, image: Geometry) -> Box:
    """Convert a box from the annotation's frame, a width and a height, to pixels of the upright image."""
    left, right = box.left / frame[0], box.right / frame[0]
    top, bottom = box.top / frame[1], box.bottom / frame[1]
    if transform.transpose:
        left, right, top, bottom = top, bottom, left, right
    if transform.flip_left_right:
        left, right = 1 - right, 1 - left
    if transform.flip_top_bottom:
        top, bottom = 1 - bottom, 1 - top
    return Box(box.name, left * image.width, top * image.height, right * image.width, bottom * image.height, box.crowd)


def _clipped(box: Box, image: Geometry) -> Box:
    left, top = max(box.left, 0), max(box.top, 0)
    return Box(box.name, left, top, min(box.right, image.width), min(box.bottom, image.height), box.crowd)


def _fault(box: Box, clipped: Box, kept: list[Box]) -> tuple[str, str] | None:
    """Return the kind of a box's fault and its description, or None if the box can be used."""
    if _shorter_side(box) < 0:
        return "inverted", "ends before it starts"
    if _shorter_side(box) < _SMALLEST_SIDE:
        return "empty", "is less than half a pixel wide or high"
    if _shorter_side(clipped) < _SMALLEST_SIDE:
        return "out-of-frame", "lies outside the image"
    if clipped in kept:
        return "repeated", "is the same as an earlier one of its class"
    return None


def _shorter_side(box: Box) -> float:
    return min(box.right - box.left, box.bottom - box.top)
