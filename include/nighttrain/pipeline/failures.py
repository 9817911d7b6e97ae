"""Turning the error that ended a stage into a sentence for the run's result."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from nighttrain.errors import NighttrainError
from nighttrain.store import in_bucket

_NEARLY_FULL_BYTES = 10_000_000
_FREE_TMPDIR = "Free some space there, or set TMPDIR to a folder on a larger disk, and run again."


def explain(error: BaseException, stage: str) -> str:
    if isinstance(error, NighttrainError):
        return str(error)
    if isinstance(error, Exception):
        return f"The {stage} stage raised {type(error).__name__}: {error}"
    if "Timeout" in type(error).__name__:
        return f"The {stage} stage ran out of its time, airflow.timeout_hours."
    return f"The {stage} stage was interrupted."


def explain_full_disk(error: BaseException, store_uri: str) -> str | None:
    """Say which disk is full, since a failed write seldom names its file. Return None for any other error."""
    if not isinstance(error, OSError):
        return None
    if "No usable temporary directory" in str(error):
        return f"The temporary folder is full or read-only ({error.strerror}). {_FREE_TMPDIR}"
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    if _is_in_temporary_folder(error, store_uri):
        return f"The temporary folder {tempfile.gettempdir()} is full ({error}). {_FREE_TMPDIR}"
    if in_bucket(store_uri):
        return (
            f"The disk of this machine's copies of the bucket is full ({error}). Free some space there, or set "
            "XDG_CACHE_HOME to a folder on a larger disk, and run again."
        )
    return f"The disk is full ({error}). Free some space, as with `nighttrain prune`, and run again."


def _is_in_temporary_folder(error: OSError, store_uri: str) -> bool:
    temporary, store = Path(tempfile.gettempdir()), Path(store_uri)
    if error.filename:
        path = Path(os.fsdecode(error.filename))
        return path.is_relative_to(temporary) and not path.is_relative_to(store)
    shares_the_stores_disk = store.is_dir() and store.stat().st_dev == temporary.stat().st_dev
    return not shares_the_stores_disk and shutil.disk_usage(temporary).free < _NEARLY_FULL_BYTES
