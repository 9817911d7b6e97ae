"""Retrain TensorFlow models every night, and ship only what has been shown to work."""

from importlib import import_module
from typing import TYPE_CHECKING

from nighttrain.version import __version__ as __version__

if TYPE_CHECKING:
    from nighttrain.api import Pipeline
    from nighttrain.decorator import Output, Reject, step
    from nighttrain.errors import DataError, NighttrainError, SpecError
    from nighttrain.prediction.handles import Examples, Model
    from nighttrain.reports.result import Result

__all__ = [
    "DataError",
    "Examples",
    "Model",
    "NighttrainError",
    "Output",
    "Pipeline",
    "Reject",
    "Result",
    "SpecError",
    "step",
]


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that `--help` and parsing a DAG stay quick."""
    if name in __all__:
        for module_name in ("errors", "decorator", "reports.result", "prediction.handles", "api"):
            module = import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
