"""Flipping bits in the store as a failing disk would, and remembering where, so that the checks can allow for it."""

import random
from pathlib import Path

from benchmarks.soak.checks.stored import sha256


class Damage:
    def __init__(self, seed: int) -> None:
        self._chance = random.Random(seed)
        self._intact: dict[str | None, bytes] = {}
        """The original content of each damaged file, by the checksum of its damaged content."""
        self._flipped: set[Path] = set()

    def flip_a_bit(self, candidates: list[Path], bit: int | None = None) -> Path:
        """Change one of the files in place, so that its size stays the same and all its hard links change with it."""
        path = self._chance.choice(sorted(path for path in candidates if path.is_file() and path.stat().st_size))
        intact = path.read_bytes()
        content = bytearray(intact)
        content[self._chance.randrange(len(content))] ^= 1 << (self._chance.randrange(8) if bit is None else bit)
        path.write_bytes(content)
        self._intact[sha256(path)] = intact
        self._flipped.add(path)
        return path

    def has_touched(self, path: Path) -> bool:
        """Whether this is a file that was damaged on purpose, or a link to one, or a copy of one."""
        return bool(self._intact) and sha256(path) in self._intact

    def flipped_in(self, folder: Path) -> list[Path]:
        """The files that were damaged in this very folder, and still are. Links and copies do not count."""
        return [path for path in self._flipped if path.is_relative_to(folder) and self.has_touched(path)]

    def restore(self, folder: Path) -> None:
        for path in self.flipped_in(folder):
            path.write_bytes(self._intact[sha256(path)])
