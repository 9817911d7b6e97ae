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
from types import ModuleType


@dataclass(frozen=True, eq=False)
class _ImportScope:
    folder: str
    files: set[str]
    top_names: set[str]
    """The top-level modules and packages that the files belong to."""
    old_dont_write_bytecode: bool
    """The setting of `sys.dont_write_bytecode` to restore at the end."""
    thread: int = field(default_factory=threading.get_ident)

    def clashes_with(self, other: "_ImportScope") -> bool:
        if self.folder == other.folder or self.thread == other.thread:
            return False
        return self._shadows(other) or other._shadows(self)

    def _shadows(self, other: "_ImportScope") -> bool:
        return any(PathFinder.find_spec(name, [self.folder]) for name in other.top_names)


_scopes: list[_ImportScope] = []
_scopes_changed = threading.Condition()
_displaced: dict[str, ModuleType] = {}
"""The caller's own imports of the user's modules. They are put back when the last scope ends."""


@contextmanager
def importable(folder: Path, roots: Mapping[Path, Path]) -> Iterator[None]:
    """Put a folder on Python's path. `roots` has the user's files, each with the folder that it is imported from."""
    if not roots:
        yield
        return
    top_names = {path.relative_to(root).parts[0].removesuffix(".py") for path, root in roots.items()}
    with _scopes_changed:
        setting = _scopes[0].old_dont_write_bytecode if _scopes else sys.dont_write_bytecode
        scope = _ImportScope(str(folder), {str(path) for path in roots}, top_names, setting)
        _scopes_changed.wait_for(lambda: not any(scope.clashes_with(other) for other in _scopes))
        _displaced.update(_forget(scope.files))  # A notebook may have imported them before they were edited.
        _scopes.append(scope)
        sys.dont_write_bytecode = True
        sys.path.insert(0, scope.folder)
        importlib.invalidate_caches()
    try:
        yield
    finally:
        with _scopes_changed:
            _scopes.remove(scope)
            sys.path.remove(scope.folder)
            _forget(scope.files)
            if not _scopes:
                sys.dont_write_bytecode = scope.old_dont_write_bytecode
                sys.modules.update(_displaced)
                _displaced.clear()
            _scopes_changed.notify_all()


def _forget(files: set[str]) -> dict[str, ModuleType]:
    """Drop the modules of those files, except any that are still in use, and return the dropped ones."""
    dropped = {}
    unused = files.difference(*(scope.files for scope in _scopes))
    for name, module in sys.modules.copy().items():
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in unused:
            dropped[name] = sys.modules.pop(name)
    return dropped
