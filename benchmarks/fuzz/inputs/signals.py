"""Sound files, and tables of sensor readings."""

import io
import json
import re
from random import Random

import numpy as np
import soundfile

from benchmarks.fuzz.inputs import DATA, SPEC, Files
from benchmarks.fuzz.inputs.mutations import overwrite, spoil_bytes

_FORMS = (
    *(("wav", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW", "IMA_ADPCM")),
    *(("flac", "PCM_16"), ("ogg", "VORBIS"), ("mp3", None), ("aiff", "PCM_16")),
)
_ODD_CELLS = ("", "nan", "inf", "-1e308", "1e308", "1e-320", "0", "-5", "9" * 19, "x", "2024-03-01 10:00:00.5", "1,5")


def sound(random: Random) -> Files:
    ending, subtype = random.choice(_FORMS)
    samples = np.random.default_rng(random.getrandbits(32)).uniform(-1, 1, (random.choice([1, 300, 4000]), 2))
    buffer = io.BytesIO()
    soundfile.write(buffer, samples[:, : random.randint(1, 2)], random.choice([8000, 44_100]), subtype, format=ending)
    content = _repeatable(buffer.getvalue(), ending)
    in_header = random.random() < 0.5  # That has most of what a decoder must trust.
    content = overwrite(random, content[:64]) + content[64:] if in_header else spoil_bytes(random, content)
    return {f"{DATA}/a/1.{ending}": _with_right_checksums(content) if ending == "ogg" else content}


def _repeatable(content: bytes, ending: str) -> bytes:
    """Zero what differs each time a file is written: an OGG's random serial number, and the time in a float WAV."""
    if ending == "ogg":
        return _with_right_checksums(content.replace(content[14:18], bytes(4)))
    return re.sub(rb"(PEAK.{8}).{4}", lambda match: match[1] + bytes(4), content, count=1, flags=re.DOTALL)


def _with_right_checksums(content: bytes) -> bytes:
    """The decoder would never see an OGG page whose checksum is wrong."""
    start, *pages = content.split(b"OggS")
    for page in (b"OggS" + rest for rest in pages):
        checksum = 0
        for byte in page[:22] + bytes(4) + page[26:]:
            checksum ^= byte << 24
            for _ in range(8):
                checksum = (checksum << 1 ^ 0x104C11DB7) if checksum >> 31 else checksum << 1
        start += page[:22] + checksum.to_bytes(4, "little") + page[26:]
    return start


def readings(random: Random) -> Files:
    interval = random.choice([0.02, 20, 1])
    rows = [
        [
            str(row // 12),
            f"{row * interval:g}",
            f"{random.gauss(0, 1):.2f}",
            f"{random.random():.2f}",
            str(row // 24 % 2),
        ]
        for row in range(random.choice([3, 480]))
    ]
    for _ in range(random.randint(0, 6)):
        first, column, cell = random.randrange(len(rows)), random.randrange(5), random.choice(_ODD_CELLS)
        for row in rows[first : first + random.choice([1, 1, 5, 500])]:
            row[column] = cell
    if random.random() < 0.2:
        random.shuffle(rows)
    content = "\n".join(map(",".join, [["session", "time", "x", "y", "label"], *rows])).encode()
    windows = {"length": random.choice([4, 8, 500]), "step": random.choice([1, 4, 999])}
    windows |= {key: value for key, value in (("recording", "session"), ("time", "time")) if random.random() < 0.8}
    windows |= {"interval": random.choice([1e-300, 0.01, 1, 1e300])} if random.random() < 0.2 else {}
    task = random.choice(["classification", "regression"])
    spec = {"name": "fuzz", "task": task, "data": {"source": DATA, "label": "label", "windows": windows}}
    return {DATA: spoil_bytes(random, content) if random.random() < 0.2 else content, SPEC: json.dumps(spec).encode()}
