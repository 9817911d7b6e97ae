"""Writing a function of a notebook to a module, so that other processes and later sessions can call it.

The function is pickled by value with cloudpickle, along with the variables, functions and classes that it uses. The
module is named by a digest of all those, so the rest of Nighttrain can treat it like any other module of the user's.
"""

import base64
import dis
import functools
import hashlib
import inspect
import io
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from nighttrain.errors import SpecError
from nighttrain.user_code.sources import NOTEBOOK_PACKAGE, find_module, is_installed

_MOST_MEGABYTES = 10
_CLASS_ID = re.compile("[0-9a-f]{32}")
_MODULE = '''"""Nighttrain wrote this file from a function that was defined in a notebook. Do not edit it."""

{source}

import base64
import pickle
import sys
{imports}
from nighttrain import SpecError

if sys.version_info[:2] != {python}:
    raise SpecError(f"{{__file__}} runs only on Python {python[0]}.{python[1]}, which wrote it.")

_function = pickle.loads(base64.b64decode({pickled!r}))


def {name}(*arguments):
    return _function(*arguments)
'''


def function_name(function: Callable[..., Any], key: str, folder: Path) -> str:
    """Return the function's `module:function`. If no module has it, write one into `folder`, the spec's folder."""
    module = getattr(function, "__module__", "")
    is_top_level = isinstance(function, FunctionType) and function.__qualname__.isidentifier()
    if is_top_level and _is_importable(function) and find_module(module, [str(folder), *sys.path]):
        return f"{module}:{function.__name__}"

    pickled, name = _pickled(function, key), getattr(function, "__name__", "")
    name = name if name.isidentifier() and name not in ("base64", "pickle", "sys", "_function") else "function"
    contents = _Contents()
    digest = hashlib.sha256(repr([sys.version_info[:2], contents.describe(function)]).encode()).hexdigest()
    path = folder / NOTEBOOK_PACKAGE / f"{name}_{digest[:12]}.py"
    if not path.exists():
        # The imports tell Nighttrain which of the user's modules to hash along with this one.
        own_modules = sorted(module for module in contents.modules if _is_in_folder(module, folder))
        text = _MODULE.format(
            source=_commented_source(function),
            imports="".join(f"import {module}\n" for module in own_modules),
            python=sys.version_info[:2],
            pickled=base64.b64encode(pickled),
            name=name,
        )
        _write(path, text, key)
    return f"{NOTEBOOK_PACKAGE}.{path.stem}:{name}"


class _Contents:
    """Describes a function by what it does. A pickle also depends on the cell's number and on the session."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._definitions: list[object] = []

    def describe(self, value: Any) -> object:
        if value is None or type(value) in (bool, int, float, str, bytes):
            return value
        if type(value) in (list, tuple):
            return type(value).__name__, [self.describe(item) for item in value]
        if type(value) in (set, frozenset):
            return "set", sorted(repr(self.describe(item)) for item in value)
        if type(value) is dict:
            return "dict", [self.describe(item) for item in value.items()]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return "module", value.__name__
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            return value.co_code, value.co_exceptiontable, value.co_names, arguments, self.describe(value.co_consts)
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        if isinstance(value, functools.partial):
            return "partial", self.describe([value.func, value.args, value.keywords])
        if isinstance(value, staticmethod | classmethod):
            return type(value).__name__, self.describe(value.__func__)
        if isinstance(value, property):
            return "property", self.describe([value.fget, value.fset])
        self.modules.add(type(value).__module__)
        return hashlib.sha256(_dumps(value)).hexdigest()

    def _describe_definition(self, value: FunctionType | type) -> object:
        if _is_importable(value):
            self.modules.add(value.__module__)
            return value.__module__, value.__qualname__
        if value in self._definitions:
            return "defined before", self._definitions.index(value)
        self._definitions.append(value)
        if isinstance(value, type):
            ignored = ("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl")
            members = {name: member for name, member in vars(value).items() if name not in ignored}
            return self.describe([value.__name__, value.__bases__, members])
        used = {name: value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__}
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return self.describe([value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), used, enclosed])


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the global names that the code reads, including those of the functions that are defined inside it."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_importable(value: Any) -> bool:
    found: object = None if value.__module__ == "__main__" else sys.modules.get(value.__module__)
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is value


def _is_in_folder(module: str, folder: Path) -> bool:
    return not is_installed(folder) and find_module(module, [str(folder)]) is not None


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Leave out the random id that cloudpickle gives a class of the notebook.

        With it, loading the pickle in the notebook's own process would overwrite the methods of the original class.
        """
        reduced = super().reducer_override(value)
        if not isinstance(value, type) or reduced is NotImplemented:
            return reduced
        rebuild, arguments, *others = reduced
        without_id = [None if isinstance(each, str) and _CLASS_ID.fullmatch(each) else each for each in arguments]
        return rebuild, tuple(without_id), *others


def _dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def _pickled(function: Callable[..., Any], key: str) -> bytes:
    try:
        pickled = _dumps(function)
    except Exception as error:  # An object may raise anything when it is pickled.
        raise SpecError(
            f"{key}: the function uses something that cannot be sent to another process ({error}). Create things "
            "such as connections and open files inside the function, or move the function to a module."
        ) from None
    if len(pickled) > _MOST_MEGABYTES * 1e6:
        raise SpecError(
            f"{key}: the function uses {len(pickled) / 1e6:,.0f} MB of the notebook's variables, and at most "
            f"{_MOST_MEGABYTES} MB can be saved with it. Use only its arguments, or read the data from a file in it."
        )
    return pickled


def _commented_source(function: Callable[..., Any]) -> str:
    try:
        source = textwrap.dedent(inspect.getsource(function))
    except (OSError, TypeError):
        source = "Python had no source text for the function."
    return "\n".join(f"# {line}".rstrip() for line in source.splitlines())


def _write(path: Path, text: str, key: str) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        (path.parent / "__init__.py").touch()
        with TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
            draft = Path(scratch) / path.name
            draft.write_text(text, "utf-8")
            draft.replace(path)
    except OSError as error:
        raise SpecError(
            f"{key}: could not write the function to {path.parent} ({error.strerror}). Work in a folder that you can "
            "write to, or move the function to a module."
        ) from None
