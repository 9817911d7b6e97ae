"""The one way in which an image becomes pixels, in training, scoring and `predict` alike."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

MOST_PIXELS = 120_000_000
ENDINGS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".heif", ".avif")
RESIZING = "upright by its EXIF tag, transparency on white, stretched to the size with Pillow's bilinear filter"

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")


class UnreadableImage(Exception):
    """Its text completes the sentence "expected an image, ..."."""


def looks_encoded(content: bytes) -> bool:
    bitmap = content[:2] == b"BM" and content[6:10] == bytes(4)
    return content.startswith(_SIGNATURES) or bitmap or content[8:12] == b"WEBP" or content[4:8] == b"ftyp"


class Geometry(NamedTuple):
    width: int
    height: int
    """The width and the height are those of the upright image."""
    orientation: int
    """The EXIF orientation, which is 1 if the image is stored upright."""


def decode(content: bytes) -> Image.Image:
    """Decode the picture as a person sees it, in mode L or RGB."""
    with _opened(content) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _eight_bit(image)


def geometry(content: bytes) -> Geometry:
    """Read the size and the orientation from the header alone."""
    with _opened(content) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # Pillow gives a TIFF's size upright.
        width, height = image.size[::-1] if turned else image.size
        return Geometry(width, height, orientation)


def pixels(content: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Decode an image, and resize it to uint8 pixels of the shape (height, width, channels)."""
    height, width, channels = shape
    image = decode(content).convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)


def stacked_pixels(contents: Iterable[bytes], shape: tuple[int, ...]) -> np.ndarray:
    return np.array([pixels(content, shape) for content in contents], np.uint8)


def encode_png(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    as_picture(array).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def as_picture(array: np.ndarray) -> Image.Image:
    return Image.fromarray(array.squeeze(-1) if array.shape[2:] == (1,) else array)


@contextmanager
def _opened(content: bytes) -> Iterator[Image.Image]:
    _register_formats()
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise UnreadableImage(f"and it has more than {MOST_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise UnreadableImage("and it is in no known format" if content else "and it is empty") from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds.
        raise UnreadableImage(f"and it is damaged ({error})") from None


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip all above 255 to white.
        values = np.asarray(image)
        scale = 1 / 257 if image.mode.startswith("I") else 255 if values.max() <= 1 else 1
        return Image.fromarray(np.clip(np.rint(values * scale), 0, 255).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


@cache
def _register_formats() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
