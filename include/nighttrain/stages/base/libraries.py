"""The versions of the libraries that a stage's result depends on."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version

from nighttrain.errors import SpecError


@cache
def library_versions(*names: str) -> dict[str, str]:
    try:
        return {name: version(name) for name in names}
    except PackageNotFoundError as error:
        raise SpecError(
            f"This stage needs {error.name}, which is not installed here. Install it. In Airflow, you can instead set "
            "airflow.tensorflow.queue to the queue of the workers that have it."
        ) from None
