"""Importing and calling the user's functions, so that an error points at the user's own lines."""

import importlib
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nighttrain.errors import NighttrainError, StageError
from nighttrain.user_code.functions import NamedFunctions
from nighttrain.user_code.imports import importable
from nighttrain.user_code.sources import NOTEBOOK_PACKAGE, is_installed, source_files


def load(name: str) -> Any:
    """Import and return the function that `module:function` names. Call this inside `running_user_code`."""
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(module), function)


@contextmanager
def running_user_code(spec_file: Path, named: NamedFunctions) -> Iterator[None]:
    """Make the user's modules importable, in their current version, for the length of the block.

    An error that passes through them becomes a StageError that shows only the user's lines of the traceback.
    """
    files = source_files(spec_file, named)
    try:
        with importable(spec_file.parent, files):
            yield
    except NighttrainError:
        raise
    except (Exception, SystemExit) as error:
        frames = _users_frames(traceback.extract_tb(error.__traceback__), files)
        if not frames:
            raise
        lines = "".join(traceback.format_list(frames))
        raise StageError(f"Your code raised {type(error).__name__}: {error}\n{lines}".rstrip()) from None


def _users_frames(frames: traceback.StackSummary, files: Collection[Path]) -> list[traceback.FrameSummary]:
    own = [frame for frame in frames if Path(frame.filename) in files]
    if not own or Path(own[0].filename).parent.name != NOTEBOOK_PACKAGE:
        return own
    # That module only calls the notebook's function, whose lines belong to a cell and not to one of the files.
    called = frames[frames.index(own[0]) + 1 :]
    return [frame for frame in called if not any(map(is_installed, Path(frame.filename).parents))] or own
