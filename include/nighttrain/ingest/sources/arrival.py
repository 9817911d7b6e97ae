"""Finding out whether the last day of a run's data has arrived."""

from datetime import date
from pathlib import Path, PurePosixPath

from nighttrain.cloud import Access
from nighttrain.errors import DataError
from nighttrain.ingest.sources.discovery import has_files
from nighttrain.ingest.sources.files import glob_paths
from nighttrain.ingest.sources.patterns import objects_matching, on_day
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.store import in_bucket


def awaited(spec: Spec, data_date: date) -> str:
    """Return the path to wait for. It is the ready file if the spec names one, and otherwise the day's partition."""
    source, ready = spec.locate(spec.data.source), spec.data.ready_file
    if ready and "/" not in ready:
        return on_day(f"{_folder_of(source)}/{ready}", window(spec, data_date).last)
    return on_day(spec.locate(ready) if ready else source, window(spec, data_date).last)


def has_arrived(pattern: str, is_ready_file: bool, access: Access) -> bool:
    if not is_ready_file:
        return has_files(pattern, access)
    return bool(objects_matching(pattern, access) if in_bucket(pattern) else glob_paths(Path(pattern)))


def require_ready(spec: Spec, data_date: date, access: Access) -> None:
    """Raise if the ready file is missing. The day may then be half written, which is worse than a missing day."""
    pattern = awaited(spec, data_date)
    if spec.data.ready_file and not has_arrived(pattern, is_ready_file=True, access=access):
        raise DataError(
            f"{spec.file.name}: data.ready_file is {pattern}, and it is not there, so the data may be incomplete. "
            "Run again when it has come. Airflow can wait for it, with data.wait_hours."
        )


def _folder_of(source: str) -> str:
    """Return the source without the parts at its end that have wildcards or look like the name of a file."""
    parts = source.rstrip("/").split("/")
    first_wildcard = next((index for index, part in enumerate(parts) if "*" in part or "?" in part), None)
    if first_wildcard:
        return "/".join(parts[:first_wildcard])
    # A suffix of digits alone, as in 2024.03.01, is part of a folder's name.
    suffix = PurePosixPath(on_day(parts[-1], date.max)).suffix
    is_file = bool(suffix.strip(".0123456789"))
    return "/".join(parts[:-1] if is_file else parts)
