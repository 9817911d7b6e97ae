"""Damaging a store as a disk or a person would, whether it is a folder or a bucket."""

import os
from pathlib import Path


def keys(project, pattern):
    return sorted(key for key in project.store.sizes("") if Path(key).match(pattern))


def overwrite(project, key, content):
    """On a disk, this changes every hard link to the file, and leaves its time of modification as it was."""
    path = Path(project.store.uri(key))
    if not path.is_file():
        project.store.replace(key, content)
        return
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip_a_bit(project, pattern):
    """In each file that matches. A JSON file stays valid, with another digit."""
    assert keys(project, pattern)
    for key in keys(project, pattern):
        content = bytearray(project.store.read(key))
        last_digit = max(content.rfind(digit) for digit in b"23456789")
        content[last_digit if key.endswith(".json") else len(content) // 2] ^= 1
        overwrite(project, key, bytes(content))


def delete(project, gcs, pattern):
    assert keys(project, pattern)
    for key in keys(project, pattern):
        uri = project.store.uri(key)
        if uri.startswith("gs://"):
            bucket, name = uri.removeprefix("gs://").split("/", 1)
            del gcs.buckets[bucket][name]
        else:
            Path(uri).unlink()
