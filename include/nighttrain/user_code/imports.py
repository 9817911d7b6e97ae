"""Making the user's modules importable for a while, from any number of threads.

Python has one `sys.path` and one `sys.modules` for all threads. Threads therefore share the modules that they have in
common, and the last to finish removes them. A thread waits only while another uses a different module of the same name.
"""

import importlib
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path


@dataclass(frozen=True, eq=False)
class _Use:
    folder: str
    files: set[str]
    top_names: set[str]
    """The top-level modules and packages that the files belong to."""
    wrote_no_bytecode: bool
    """The setting of `sys.dont_write_bytecode` to return to."""
    thread: int = field(default_factory=threading.get_ident)

    def clashes_with(self, other: "_Use") -> bool:
        if self.folder == other.folder or self.thread == other.thread:
            return False
        return self._shadows(other) or other._shadows(self)

    def _shadows(self, other: "_Use") -> bool:
        return any(PathFinder.find_spec(name, [self.folder]) for name in other.top_names)


_uses: list[_Use] = []
_change = threading.Condition()


@contextmanager
def importable(folder: Path, roots: Mapping[Path, Path]) -> Iterator[None]:
    """Put a folder on Python's path. `roots` has the user's files, each with the folder that it is imported from."""
    if not roots:
        yield
        return
    top_names = {path.relative_to(root).parts[0].removesuffix(".py") for path, root in roots.items()}
    with _change:
        setting = _uses[0].wrote_no_bytecode if _uses else sys.dont_write_bytecode
        use = _Use(str(folder), {str(path) for path in roots}, top_names, setting)
        _change.wait_for(lambda: not any(use.clashes_with(other) for other in _uses))
        _forget(use.files)  # A notebook may have imported them before they were edited.
        _uses.append(use)
        sys.dont_write_bytecode = True
        sys.path.insert(0, use.folder)
        importlib.invalidate_caches()
    try:
        yield
    finally:
        with _change:
            _uses.remove(use)
            sys.path.remove(use.folder)
            _forget(use.files)
            if not _uses:
                sys.dont_write_bytecode = use.wrote_no_bytecode
            _change.notify_all()


def _forget(files: set[str]) -> None:
    """Drop the modules of those files, except any that are still in use."""
    unused = files.difference(*(use.files for use in _uses))
    for name, module in sys.modules.copy().items():
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in unused:
            del sys.modules[name]
