"""The one way in which an image becomes pixels, in training, scoring and `predict` alike."""

import functools
import hashlib
import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import PIL
from PIL import ExifTags, Image, ImageOps

from nighttrain.features.schema import PixelRange
from nighttrain.store import cache, fingerprint

FULL_RANGE = (0, 65_535)
MOST_PIXELS = 120_000_000
ENDINGS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".heif", ".avif")
RESIZING = "upright by its EXIF tag, transparency on white, stretched to the size with Pillow's bilinear filter"

_WORTH_CACHING, _FEWEST_BYTES_TO_CACHE = 0.5, 30_000
"""A file is decoded each time if it is small, or smaller than this share of its pixels."""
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


def decode(content: bytes, pixel_range: PixelRange | None = None) -> Image.Image:
    """Decode the picture as a person sees it, in mode L or RGB."""
    return eight_bit(decode_as_stored(content), pixel_range)


def decode_as_stored(content: bytes) -> Image.Image:
    """Decode the picture upright, in mode L or RGB, or else with its own values if it `is_deep`."""
    with _opened(content) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image if is_deep(image) else _opaque(image)


def is_deep(image: Image.Image) -> bool:
    """Return whether it is grey with more than 8 bits. Pillow gives only the top 8 bits of a colour image."""
    return image.mode.startswith(("I", "F"))


def eight_bit(image: Image.Image, pixel_range: PixelRange | None) -> Image.Image:
    """Spread a deep image's range over 0 to 255. Pillow's own conversion would clip all above 255 to white."""
    if not is_deep(image):
        return image
    values = np.asarray(image, np.float32)
    low, high = pixel_range or (FULL_RANGE if image.mode != "F" else (0, 1 if values.max() <= 1 else 255))
    levels = np.nan_to_num((values.clip(low, high) - low) * 255 / (high - low))
    return Image.fromarray(np.rint(levels).astype(np.uint8))


def geometry(content: bytes) -> Geometry:
    """Read the size and the orientation from the header alone."""
    with _opened(content) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # Pillow gives a TIFF's size upright.
        width, height = image.size[::-1] if turned else image.size
        return Geometry(width, height, orientation)


def pixels(content: bytes, shape: tuple[int, ...], pixel_range: PixelRange | None = None) -> np.ndarray:
    """Decode an image, and resize it to uint8 pixels of the shape (height, width, channels).

    The pixels of a large photo are cached on this machine, because each stage of each night needs them again.
    """
    if len(content) < _WORTH_CACHING * math.prod(shape) or len(content) < _FEWEST_BYTES_TO_CACHE:
        return _resized(content, shape, pixel_range)
    name = fingerprint(hashlib.sha256(content).hexdigest(), shape, pixel_range, PIL.__version__)
    raw = cache.remembered(f"pixels/{name[:2]}/{name}", lambda: _resized(content, shape, pixel_range).tobytes())
    return np.frombuffer(raw, np.uint8).reshape(shape)


def _resized(content: bytes, shape: tuple[int, ...], pixel_range: PixelRange | None) -> np.ndarray:
    height, width, channels = shape
    image = decode(content, pixel_range).convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)


def stacked_pixels(contents: Iterable[bytes], shape: tuple[int, ...], pixel_range: PixelRange | None) -> np.ndarray:
    return np.array([pixels(content, shape, pixel_range) for content in contents], np.uint8)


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


def _opaque(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


@functools.cache
def _register_formats() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
