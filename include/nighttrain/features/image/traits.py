"""What ingest learns from decoding each image: that it can be decoded, a few numbers, and a thumbnail."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from PIL import Image

from nighttrain.features.image.decoding import UnreadableImage, decode_as_stored, eight_bit, is_deep
from nighttrain.features.schema import PixelRange

WIDTH = "image width"
HEIGHT = "image height"
BRIGHTNESS = "image brightness"
COLOUR = "image colour"
TRAITS = (WIDTH, HEIGHT, BRIGHTNESS, COLOUR)

LOWEST = "image lowest value"
HIGHEST = "image highest value"
CONTRAST = "image contrast"
LEVELS = (LOWEST, HIGHEST, CONTRAST)
"""Only images of more than 8 bits have the first two. The contrast is how many grey levels the others span."""

THUMBNAILS = ".thumbnails.npy"
"""The ending of the file beside each shard, from which validation finds near copies."""

_THUMBNAIL_COLUMN = " thumbnail"  # No column of the user's starts with a space.
_THUMBNAIL_SIDE = 8
# Images of fewer bytes spend their time in Python, where threads only get in each other's way.
_WORTH_THREADS = 10_000


def inspect_images(images: pa.Array) -> tuple[dict[str, pa.Array], dict[int, str]]:
    """Return the traits and the thumbnails as columns, and the reason for each row that cannot be decoded."""
    traits = {trait: np.zeros(len(images)) for trait in TRAITS}
    traits |= {trait: np.full(len(images), np.nan) for trait in LEVELS}
    thumbnails = np.zeros((len(images), _THUMBNAIL_SIDE**2), np.uint8)
    problems = {}

    def inspect(row: int) -> None:
        try:
            stored = decode_as_stored(images[row].as_py() or b"")
        except UnreadableImage as error:
            problems[row] = f"expected an image, {error}."
            return
        image = eight_bit(stored, None)
        small = _thumbnail(image)
        thumbnails[row] = np.frombuffer(small.convert("L").tobytes(), np.uint8)
        traits[BRIGHTNESS][row] = thumbnails[row].mean()
        traits[WIDTH][row], traits[HEIGHT][row] = image.size
        traits[COLOUR][row] = image.mode == "RGB" and np.ptp(np.asarray(small), axis=-1).any()
        if not is_deep(stored):
            traits[CONTRAST][row] = np.ptp(image.getextrema())
        elif own_range := _own_range(stored):
            traits[LOWEST][row], traits[HIGHEST][row] = own_range
            thumbnails[row] = np.asarray(_thumbnail(eight_bit(stored, own_range))).ravel()

    if images.nbytes > _WORTH_THREADS * len(images):
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            list(threads.map(inspect, range(len(images))))
    else:
        for row in range(len(images)):
            inspect(row)
    columns = {trait: pa.array(values, mask=np.isnan(values)) for trait, values in traits.items()}
    columns[_THUMBNAIL_COLUMN] = pa.FixedSizeListArray.from_arrays(thumbnails.ravel(), _THUMBNAIL_SIDE**2)
    return columns, problems


def _thumbnail(image: Image.Image) -> Image.Image:
    return image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)


def _own_range(image: Image.Image) -> PixelRange | None:
    """Return the range of an image's values without a sensor's few dead pixels, or None if the image is blank."""
    values = np.asarray(image)
    values = values[np.isfinite(values)]
    if not values.size or values.min() == values.max():
        return None
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def thumbnails_of(rows: pa.RecordBatch) -> np.ndarray:
    return rows[_THUMBNAIL_COLUMN].flatten().to_numpy().reshape(len(rows), -1)


def original_sizes(extras: Mapping[str, pa.Array], rows: np.ndarray) -> list[tuple[int, int]]:
    """The width and the height of each of these rows' images. The list is empty if the rows have no images."""
    if WIDTH not in extras:
        return []
    return [(int(extras[WIDTH][row].as_py()), int(extras[HEIGHT][row].as_py())) for row in rows]
