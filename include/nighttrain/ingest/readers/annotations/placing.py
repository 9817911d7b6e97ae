"""Holding an annotation against its image: boxes are turned and scaled as the image is, and the faulty ones named."""

from collections.abc import Iterator

from nighttrain.features.boxes.cells import Box, ImageBoxes
from nighttrain.features.image.decoding import Geometry
from nighttrain.ingest.readers.annotations.base import Annotation
from nighttrain.ingest.readers.base import Remark

# For each EXIF orientation, how the stored image becomes upright: transposed, then mirrored, then upside down.
_TO_UPRIGHT = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_SLACK = 1.5  # Pixels. Formats and tools differ by one on where an image ends.
_SMALLEST_SIDE = 0.5  # Pixels.


def place_boxes(
    annotation: Annotation, image: Geometry, drawn_on: str | None, name: str
) -> tuple[ImageBoxes, list[Remark]]:
    """`drawn_on` is data.boxes_drawn_on, and `name` is the image's."""
    remarks = []
    stored = _is_drawn_on_stored(annotation, image) if drawn_on is None else drawn_on == "stored"
    if stored is None and annotation.boxes:
        why = (
            f"{name}: its EXIF tag turns it, and its annotation does not tell whether the boxes were drawn before or "
            "after that, so after was assumed. Look at them in TensorBoard, and set data.boxes_drawn_on to upright or "
            "stored."
        )
        remarks.append(Remark("images that EXIF turns", why))
    steps = _TO_UPRIGHT.get(image.orientation if stored else 1, (False, False, False))
    actual = (image.height, image.width) if steps[0] else (image.width, image.height)
    frame = (1, 1) if annotation.in_shares else annotation.size or actual
    if annotation.boxes and annotation.size not in (None, actual):
        why = (
            f"{name}: it has {actual[0]}x{actual[1]} pixels and its annotation says {frame[0]:g}x{frame[1]:g}, so the "
            "boxes were scaled to it. If it was cropped or is another image, annotate it again."
        )
        remarks.append(Remark("images of another size than annotated", why))

    kept: list[Box] = []
    for place, given in annotation.boxes.items():
        box = _upright(given, frame, steps, image)
        cut = _cut(box, image)
        described = (
            f"{place}: the box from ({given.left:g}, {given.top:g}) to ({given.right:g}, {given.bottom:g}), in a "
            f"frame of {frame[0]:g}x{frame[1]:g},"
        )
        if fault := next(_faults(box, cut, kept), None):
            why = f"{described} {fault[1]}, and was left out. Correct it, or remove it."
            remarks.append(Remark(f"{fault[0]} boxes", why, left_out=True))
            continue
        if max(abs(before - after) for before, after in zip(box[1:5], cut[1:5], strict=True)) > _SLACK:
            remarks.append(
                Remark("boxes cut at the frame", f"{described} reaches out of the image, and was cut to it.")
            )
        kept.append(cut)
    return ImageBoxes(image.width, image.height, kept), remarks


def _is_drawn_on_stored(annotation: Annotation, image: Geometry) -> bool | None:
    """A quarter turn shows in the size that the annotation states. None where nothing tells."""
    if image.orientation not in _TO_UPRIGHT:
        return False
    if annotation.size is None or not _TO_UPRIGHT[image.orientation][0]:
        return None
    agreement = (annotation.size[0] - annotation.size[1]) * (image.width - image.height)
    return agreement < 0 if agreement else None


def _upright(box: Box, frame: tuple[float, float], steps: tuple[bool, bool, bool], image: Geometry) -> Box:
    transposed, mirrored, upside_down = steps
    across, down = (box.left / frame[0], box.right / frame[0]), (box.top / frame[1], box.bottom / frame[1])
    if transposed:
        across, down = down, across
    if mirrored:
        across = 1 - across[1], 1 - across[0]
    if upside_down:
        down = 1 - down[1], 1 - down[0]
    (left, right), (top, bottom) = (x * image.width for x in across), (y * image.height for y in down)
    return Box(box.name, left, top, right, bottom, box.crowd)


def _cut(box: Box, image: Geometry) -> Box:
    left, top = max(box.left, 0), max(box.top, 0)
    return Box(box.name, left, top, min(box.right, image.width), min(box.bottom, image.height), box.crowd)


def _faults(box: Box, cut: Box, kept: list[Box]) -> Iterator[tuple[str, str]]:
    def shorter_side(of: Box) -> float:
        return min(of.right - of.left, of.bottom - of.top)

    if shorter_side(box) < 0:
        yield "inverted", "ends before it starts"
    if shorter_side(box) < _SMALLEST_SIDE:
        yield "empty", "is less than half a pixel wide or high"
    if shorter_side(cut) < _SMALLEST_SIDE:
        yield "out-of-frame", "lies outside the image"
    if cut in kept:
        yield "repeated", "is the same as an earlier one of its class"
