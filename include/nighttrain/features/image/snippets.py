"""The code with which a model card shows how to turn a picture into the model's input."""

from nighttrain.features.base import Snippet

_PYTHON = """\
# This expects a picture named image.jpg in the same folder.
picture = ImageOps.exif_transpose(Image.open("image.jpg")).convert("{mode}")
pixels = np.asarray(picture.resize(({width}, {height}), Image.Resampling.BILINEAR))"""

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


def python(height: int, width: int, channels: int) -> Snippet:
    return Snippet(
        value=f"pixels.reshape(1, {height}, {width}, {channels})",
        setup=_PYTHON.format(mode="RGB" if channels == 3 else "L", width=width, height=height),
        imports="from PIL import Image, ImageOps",
        packages="pillow",
    )


def kotlin(height: int, width: int, channels: int) -> Snippet:
    put = _PUT_RGB if channels == 3 else _PUT_GREY
    return Snippet("pixels", _KOTLIN.format(height=height, width=width, channels=channels, put=put))
