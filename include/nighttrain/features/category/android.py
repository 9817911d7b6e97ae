"""How text reaches a model on Android.

LiteRT's JNI layer hands over a Java string in Java's modified UTF-8, and keeps the NUL byte that ends it. A lookup
table compares all of those bytes, so it must hold each value in this form too.
"""

import json
import re

import numpy as np


def as_android_sends(text: bytes) -> bytes:
    """Modified UTF-8 encodes each UTF-16 unit on its own, so an emoji takes six bytes. A NUL within takes two."""
    units = np.frombuffer(text.decode().encode("utf-16-le"), "<u2").tolist()
    encoded = "".join(map(chr, units)).encode(errors="surrogatepass")
    return encoded.replace(b"\0", b"\xc0\x80") + b"\0"


def kotlin_string(text: str) -> str:
    """Write text as a Kotlin literal, in which a dollar sign would otherwise start a template."""
    quoted = json.dumps(text, ensure_ascii=False).replace("$", "\\$")
    # Kotlin has all of JSON's escapes but that of the form feed.
    return re.sub(r"\\.", lambda escape: r"\u000c" if escape[0] == r"\f" else escape[0], quoted)


def android_feed(feed: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The same inputs as an Android app would deliver them."""
    return {
        name: np.array([as_android_sends(text) for text in values], object) if values.dtype == object else values
        for name, values in feed.items()
    }
