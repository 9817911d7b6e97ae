"""The paths in a spec. A relative one starts at the folder of the spec's file."""

from pathlib import Path

from nighttrain.errors import SpecError, quote


def resolve_path(spec_file: Path, path: str) -> Path:
    try:
        return spec_file.parent / Path(path).expanduser()
    except RuntimeError:
        raise SpecError(
            f"{spec_file.name}: {quote(path, 200)} starts at a home folder that this machine does not have. "
            "Give the full path, or start with ./ if ~ is part of a name."
        ) from None


def locate_path(spec_file: Path, path: str) -> str:
    """Resolve a path that may also be in a bucket."""
    return path if "://" in path else str(resolve_path(spec_file, path))
