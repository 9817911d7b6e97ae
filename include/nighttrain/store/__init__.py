"""Where a pipeline's artifacts, runs and releases live."""

import os
from pathlib import Path

from nighttrain import cloud
from nighttrain.errors import SpecError
from nighttrain.store.artifacts import Artifact, Draft, build_artifact, fingerprint, open_artifact
from nighttrain.store.base import Store
from nighttrain.store.documents import Document, Record
from nighttrain.store.local import LocalStore

__all__ = [
    "Artifact",
    "Document",
    "Draft",
    "Record",
    "Store",
    "airflow_home",
    "build_artifact",
    "fingerprint",
    "in_bucket",
    "open_artifact",
    "open_folder",
    "open_store",
    "store_location",
]


def store_location(given: str | None = None, home: Path | None = None) -> str:
    """Return the store's location.

    It is the given location, else NIGHTTRAIN_STORE, else `.nighttrain` in `home` (the working folder by default).
    """
    location = given or os.environ.get("NIGHTTRAIN_STORE") or str((home or Path()) / ".nighttrain")
    if cloud.BUCKET_PATH.fullmatch(location):
        return location.rstrip("/")
    if "://" in location:
        raise SpecError(
            f"The store must be a folder or gs://BUCKET/FOLDER, and {location} is neither. "
            "Set --store or NIGHTTRAIN_STORE to one of those."
        )
    folder = Path(location).expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise SpecError(
            f"The store must be a folder, and {existing} is a file. Set --store or NIGHTTRAIN_STORE to a folder."
        )
    return str(folder)


def airflow_home() -> Path:
    """Return Airflow's home folder, which holds the default store of its tasks."""
    return Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()


def open_store(location: str, pipeline: str, access: cloud.Access = cloud.DEFAULT_ACCESS) -> Store:
    """Open one pipeline's part of the store. Nothing is written until something is stored."""
    return open_folder(f"{location}/{pipeline}", access)


def open_folder(location: str, access: cloud.Access = cloud.DEFAULT_ACCESS) -> Store:
    """Open any folder, on a disk or in a bucket, as a store."""
    if not in_bucket(location):
        return LocalStore(Path(location), access)
    from nighttrain.store.gcs import GcsStore

    return GcsStore.at(location, access)


def in_bucket(location: str) -> bool:
    """Return whether the location is a URL (of any service) rather than a path on a disk."""
    return "://" in location
