"""This module flips bits in the store as a failing disk would. It remembers where, so the checks can allow for it."""

import random
from pathlib import Path

from benchmarks.soak.checks.store_files import sha256


class Damage:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._intact: dict[str | None, bytes] = {}
        """This maps the checksum of each damaged file to its original content."""
        self._flipped: set[Path] = set()

    def flip_a_bit(self, candidates: list[Path], bit: int | None = None) -> Path:
        """Change one of the files in place, so that its size stays the same and all its hard links change with it."""
        path = self._rng.choice(sorted(path for path in candidates if path.is_file() and path.stat().st_size))
        intact = path.read_bytes()
        content = bytearray(intact)
        content[self._rng.randrange(len(content))] ^= 1 << (self._rng.randrange(8) if bit is None else bit)
        path.write_bytes(content)
        self._intact[sha256(path)] = intact
        self._flipped.add(path)
        return path

    def is_damaged(self, path: Path) -> bool:
        """Return whether this is a file that was damaged on purpose, or a link to one, or a copy of one."""
        return bool(self._intact) and sha256(path) in self._intact

    def flipped_in(self, folder: Path) -> list[Path]:
        """Return the files that were damaged in this folder, and still are. Links and copies do not count."""
        return [path for path in self._flipped if path.is_relative_to(folder) and self.is_damaged(path)]

    def restore(self, folder: Path) -> None:
        for path in self.flipped_in(folder):
            path.write_bytes(self._intact[sha256(path)])
