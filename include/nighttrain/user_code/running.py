"""Importing and calling the user's functions, so that an error points at the user's own lines."""

import importlib
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nighttrain.errors import NighttrainError, StageError
from nighttrain.user_code.functions import NamedFunctions
from nighttrain.user_code.imports import importable
from nighttrain.user_code.sources import source_files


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
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        if not frames:
            raise
        lines = "".join(traceback.format_list(frames))
        raise StageError(f"Your code raised {type(error).__name__}: {error}\n{lines}".rstrip()) from None
