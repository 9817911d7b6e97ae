"""The code with which a model card shows how to turn a picture into the model's input."""

from nighttrain.features.base import Snippet
from nighttrain.features.schema import PixelRange

_PYTHON = """\
# This expects a picture named image.jpg in the same folder.
picture = ImageOps.exif_transpose(Image.open("image.jpg")).convert("{mode}")
"""
_PYTHON_DEEP = """\
# This expects a picture of more than 8 bits named image.png in the same folder.
values = np.asarray(ImageOps.exif_transpose(Image.open("image.png")), np.float32)
low, high = {low:.7g}, {high:.7g}
levels = np.nan_to_num((values.clip(low, high) - low) * 255 / (high - low))
picture = Image.fromarray(np.rint(levels).astype(np.uint8)).convert("{mode}")
"""
_PYTHON_RESIZING = "pixels = np.asarray(picture.resize(({width}, {height}), Image.Resampling.BILINEAR))"

_KOTLIN_DEEP = """\
// `values` is a FloatArray of the sensor's values, row by row, for an image of `width` by `height` pixels.
val (low, high) = {low:.7g}f to {high:.7g}f
val greys = values.map {{ Math.round((it.coerceIn(low, high) - low) * 255 / (high - low)) }}
val colours = greys.map {{ Color.rgb(it, it, it) }}.toIntArray()
val bitmap = Bitmap.createBitmap(colours, width, height, Bitmap.Config.ARGB_8888)
"""
_KOTLIN = """\
val scaled = Bitmap.createScaledBitmap(bitmap, {width}, {height}, true)
val pixels = ByteBuffer.allocateDirect({height} * {width} * {channels}).order(ByteOrder.nativeOrder())
for (y in 0 until scaled.height) for (x in 0 until scaled.width) {{
    val colour = scaled.getPixel(x, y)
    {put}
}}
pixels.rewind()  // LiteRT may copy from the buffer's position, so without this it could get no pixels."""
_PUT_RGB = "pixels.put(Color.red(colour).toByte()).put(Color.green(colour).toByte()).put(Color.blue(colour).toByte())"
# These are the weights with which Pillow makes a picture grey.
_PUT_GREY = (
    "pixels.put(((299 * Color.red(colour) + 587 * Color.green(colour) + 114 * Color.blue(colour) + 500) / 1000)"
    ".toByte())"
)


def python(shape: tuple[int, ...], pixel_range: PixelRange | None) -> Snippet:
    height, width, channels = shape
    mode = "RGB" if channels == 3 else "L"
    opening = _PYTHON.format(mode=mode)
    if pixel_range:
        opening = _PYTHON_DEEP.format(mode=mode, low=pixel_range[0], high=pixel_range[1])
    return Snippet(
        value=f"pixels.reshape(1, {height}, {width}, {channels})",
        setup=opening + _PYTHON_RESIZING.format(width=width, height=height),
        imports="from PIL import Image, ImageOps",
        packages="pillow",
    )


def kotlin(shape: tuple[int, ...], pixel_range: PixelRange | None) -> Snippet:
    height, width, channels = shape
    opening = _KOTLIN_DEEP.format(low=pixel_range[0], high=pixel_range[1]) if pixel_range else ""
    put = _PUT_RGB if channels == 3 else _PUT_GREY
    return Snippet("pixels", opening + _KOTLIN.format(height=height, width=width, channels=channels, put=put))
