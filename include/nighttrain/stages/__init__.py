"""The stages. Each is one function from the spec and earlier artifacts to a new artifact.

Each has a REVISION, which is part of its fingerprint: raise it when the same inputs would give another result.
"""

from functools import cache
from importlib.metadata import version


@cache
def library_versions(*names: str) -> dict[str, str]:
    return {name: version(name) for name in names}
