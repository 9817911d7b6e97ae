"""The `@step` decorator. This module imports little, because the user's modules import it in every process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NewType, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

Output = NewType("Output", Path)
"""An empty folder. What a step writes there is stored with it."""


class Reject(Exception):
    """A check raises this to block the release. Its message becomes part of the verdict."""


@overload
def step(function: F, /) -> F: ...
@overload
def step(*, cache: bool = True) -> Callable[[F], F]: ...
def step(function: Any = None, /, *, cache: bool = True) -> Any:
    """Let a spec name this typed function in `push.checks` or `push.actions`. It can still be called as it is.

    Example::

        @nighttrain.step
        def small_enough(model: nighttrain.Model, most_bytes: int = 100_000) -> int:
            size = model.tflite.stat().st_size
            if size > most_bytes:
                raise nighttrain.Reject(f"The file has {size} bytes.")
            return size

    With `cache=False` it runs in every run, for a step that depends on more than its arguments.
    """

    def mark(function: Any) -> Any:
        function.nighttrain_cache = cache
        return function

    return mark(function) if function else mark
