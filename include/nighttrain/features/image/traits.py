"""What ingest learns of each image by decoding it: that it can be decoded, and a few numbers for the statistics."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from PIL import Image

from nighttrain.features.image.decoding import UnreadableImage, decode

WIDTH, HEIGHT, BRIGHTNESS, COLOUR = TRAITS = ("image width", "image height", "image brightness", "image colour")
THUMBNAIL_SIDE = 8

_WORTH_THREADS = 10_000  # Bytes. Smaller images spend their time in Python, where threads only get in each other's way.


@dataclass(frozen=True)
class Inspected:
    traits: dict[str, pa.Array]
    thumbnails: np.ndarray
    problems: dict[int, str]

    def sizes(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """Width and height."""
        return [(int(self.traits[WIDTH][row].as_py()), int(self.traits[HEIGHT][row].as_py())) for row in rows]


def inspect_images(images: pa.Array) -> Inspected:
    traits = np.zeros((len(images), len(TRAITS)))
    thumbnails = np.zeros((len(images), THUMBNAIL_SIDE**2), np.uint8)
    problems = {}

    def inspect(row: int) -> None:
        try:
            image = decode(images[row].as_py() or b"")
        except UnreadableImage as error:
            problems[row] = f"expected an image, {error}."
            return
        small = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        coloured = image.mode == "RGB" and np.ptp(np.asarray(small), axis=-1).any()
        thumbnails[row] = np.frombuffer(small.convert("L").tobytes(), np.uint8)
        traits[row] = image.width, image.height, 0, coloured

    if images.nbytes > _WORTH_THREADS * len(images):
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            list(threads.map(inspect, range(len(images))))
    else:
        for row in range(len(images)):
            inspect(row)
    traits[:, TRAITS.index(BRIGHTNESS)] = thumbnails.mean(axis=1)
    return Inspected({name: pa.array(traits[:, index]) for index, name in enumerate(TRAITS)}, thumbnails, problems)
