"""What ingest learns from decoding each image: that it can be decoded, a few numbers, and a thumbnail."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from PIL import Image

from nighttrain.features.image.decoding import UnreadableImage, decode

WIDTH = "image width"
HEIGHT = "image height"
BRIGHTNESS = "image brightness"
COLOUR = "image colour"
TRAITS = (WIDTH, HEIGHT, BRIGHTNESS, COLOUR)

THUMBNAILS = ".thumbnails.npy"
"""The ending of the file beside each shard, from which validation finds near copies."""

_THUMBNAIL_COLUMN = " thumbnail"  # No column of the user's starts with a space.
_THUMBNAIL_SIDE = 8
# Images of fewer bytes spend their time in Python, where threads only get in each other's way.
_WORTH_THREADS = 10_000


def inspect_images(images: pa.Array) -> tuple[dict[str, pa.Array], dict[int, str]]:
    """Return the traits and the thumbnails as columns, and the reason for each row that cannot be decoded."""
    traits = {trait: np.zeros(len(images)) for trait in TRAITS}
    thumbnails = np.zeros((len(images), _THUMBNAIL_SIDE**2), np.uint8)
    problems = {}

    def inspect(row: int) -> None:
        try:
            image = decode(images[row].as_py() or b"")
        except UnreadableImage as error:
            problems[row] = f"expected an image, {error}."
            return
        small = image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
        thumbnails[row] = np.frombuffer(small.convert("L").tobytes(), np.uint8)
        traits[WIDTH][row], traits[HEIGHT][row] = image.size
        traits[COLOUR][row] = image.mode == "RGB" and np.ptp(np.asarray(small), axis=-1).any()

    if images.nbytes > _WORTH_THREADS * len(images):
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            list(threads.map(inspect, range(len(images))))
    else:
        for row in range(len(images)):
            inspect(row)
    traits[BRIGHTNESS] = thumbnails.mean(axis=1)
    columns = {trait: pa.array(values) for trait, values in traits.items()}
    columns[_THUMBNAIL_COLUMN] = pa.FixedSizeListArray.from_arrays(thumbnails.ravel(), _THUMBNAIL_SIDE**2)
    return columns, problems


def thumbnails_of(rows: pa.RecordBatch) -> np.ndarray:
    return rows[_THUMBNAIL_COLUMN].flatten().to_numpy().reshape(len(rows), -1)


def original_sizes(extras: Mapping[str, pa.Array], rows: np.ndarray) -> list[tuple[int, int]]:
    """The width and the height of each of these rows' images. The list is empty if the rows have no images."""
    if WIDTH not in extras:
        return []
    return [(int(extras[WIDTH][row].as_py()), int(extras[HEIGHT][row].as_py())) for row in rows]
