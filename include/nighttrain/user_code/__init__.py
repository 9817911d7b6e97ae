"""The user's own functions: finding their source without running it, and calling them so that errors point at it."""

import ast
import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from nighttrain.errors import NighttrainError, SpecError, StageError, quote, suggestion
from nighttrain.spec import Spec
from nighttrain.spec.push import OwnStep
from nighttrain.user_code.imports import importable

_DYNAMIC = {"globals", "vars", "eval", "modules"}  # Code with these can call a function without naming it.
_OURS = ("nighttrain", "nighttrain_airflow")  # Where the folders were copied, they lie beside the user's modules.
Named = Mapping[str, str]
"""Functions as `module:function`, by the key of the spec that names each."""


def training_functions(spec: Spec) -> Named:
    named = {
        "model.function": spec.model.function,
        "train.callbacks": spec.train.callbacks,
        "train.dataset": spec.train.dataset,
    }
    return {key: name for key, name in named.items() if name}


def data_functions(spec: Spec) -> Named:
    named = {"data.source": spec.data.function, "data.prepare": spec.data.prepare}
    return {key: name for key, name in named.items() if name}


def step_functions(steps: Iterable[OwnStep]) -> Named:
    return {f"the step {step.name}": step.function for step in steps}


def all_functions(spec: Spec) -> Named:
    return {**data_functions(spec), **training_functions(spec), **step_functions(spec.push.steps)}


def source_files(spec_file: Path, named: Named) -> dict[Path, Path]:
    """The modules of those functions, and those that they import from their own folder, however indirectly.

    Each comes with the folder on Python's path under which it was found.
    """
    found: dict[Path, Path] = {}
    for key, name in named.items():
        module, _, function = name.partition(":")
        path = _find(module, [str(spec_file.parent), *sys.path])
        if path is None:
            raise SpecError(
                f"{spec_file.name}: {key} names the module {quote(module)}, and there is no "
                f"{module.replace('.', '/')}.py beside the spec or on Python's path."
            )
        tree = _parse(path)
        bound = _bound_names(tree)
        if function not in bound and "*" not in bound:
            raise SpecError(
                f"{spec_file.name}: {key} names {quote(function)}, "
                f"which {path} does not define.{suggestion(function, bound)}"
            )
        root = path.parents[module.count(".") + (path.stem == "__init__")]
        _follow(path, root, found)
        _follow_module(module, root, root, found)
    return found


def is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def source_digest(spec_file: Path, named: Named) -> list[tuple[str, str]]:
    """Each file of those functions, with its SHA-256."""
    return [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in source_files(spec_file, named)]


def code_digest(spec_file: Path, named: Named) -> str:
    """Changes with any code that the functions may run, and not with the other functions of their own modules."""
    digest = hashlib.sha256()
    for key, name in named.items():
        own, *imported = source_files(spec_file, {key: name})
        # A module that is imported back could be asked for any of its functions.
        alone = not any(own.stem in _words(_parse(path)) for path in imported)
        kept = {path: _parse(path).body for path in (own, *imported)}
        kept[own] = _reached(kept[own], name.partition(":")[2]) if alone else kept[own]
        digest.update(b"\n".join([name.encode(), *(_text_of(path, nodes) for path, nodes in kept.items())]))
    return digest.hexdigest()


def check_signatures(spec: Spec) -> None:
    """What can be seen of a slip without running any module, so that it does not wait for the end of a night."""
    for key, name in {"data.source": spec.data.function, "data.prepare": spec.data.prepare}.items():
        for where, node in _definitions(spec.file, key, name) if name else ():
            taken = len(node.args.posonlyargs) + len(node.args.args)
            if not (node.decorator_list or node.args.vararg or taken - len(node.args.defaults) <= 1 <= taken):
                raise SpecError(f"{where} must take one argument, the {'day' if key == 'data.source' else 'frame'}.")
    for step in spec.push.steps:
        for where, node in _definitions(spec.file, f"the step {step.name}", step.function):
            parameters = {p.arg: p.annotation for p in (*node.args.args, *node.args.kwonlyargs)}
            if not node.decorator_list:
                raise SpecError(f"{where} is no step. Put @nighttrain.step above it.")
            if bare := [name for name, annotation in parameters.items() if annotation is None]:
                raise SpecError(f"{where} needs a type annotation on {bare[0]}.")
            if unknown := [name for name in step.arguments if name not in parameters]:
                hint = suggestion(unknown[0], parameters)
                raise SpecError(f"{where} has no parameter {quote(unknown[0])}, which the spec gives it.{hint}")


def _definitions(spec_file: Path, key: str, name: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    """With its place. There is none for a function that its module only imports."""
    path = next(iter(source_files(spec_file, {key: name})))
    for node in _parse(path).body:
        if isinstance(node, ast.FunctionDef) and node.name == name.partition(":")[2]:
            yield f"{path}, line {node.lineno}: {node.name}", node


def load(name: str) -> Any:
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(module), function)


@contextmanager
def running_user_code(spec_file: Path, named: Named) -> Iterator[None]:
    """Makes the user's modules importable, afresh, and turns an error that passed through them into their own lines."""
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


def _find(module: str, folders: list[str]) -> Path | None:
    found = None
    for part in module.split("."):
        if not folders or (found := PathFinder.find_spec(part, folders)) is None:
            return None
        folders = [folder for base in folders if Path(folder := f"{base}/{part}").is_dir()]
    return Path(found.origin) if found and found.origin and found.origin.endswith(".py") else None


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpecError(f"{path}, line {error.lineno}: this is not valid Python ({error.msg}).") from None


def _reached(body: list[ast.stmt], function: str) -> list[ast.stmt]:
    """Without the plain functions and steps that neither that function nor the module's other statements lead to."""

    def is_plain(node: ast.stmt) -> bool:
        return isinstance(node, ast.FunctionDef) and all("step" in _words(d) for d in node.decorator_list)

    kept = [node for node in body if not is_plain(node)]
    words = {function}.union(*map(_words, kept))
    while more := [n for n in body if n not in kept and (getattr(n, "name", "") in words or words & _DYNAMIC)]:
        kept += more
        words = words.union(*map(_words, more))
    return [node for node in body if node in kept]


def _text_of(path: Path, nodes: list[ast.stmt]) -> bytes:
    """As it is written, since what Python makes of a tree differs among its versions."""
    lines = path.read_bytes().splitlines()
    starts = (min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) for node in nodes)
    return b"\n".join(
        line for start, node in zip(starts, nodes, strict=True) for line in lines[start - 1 : node.end_lineno]
    )


def _words(node: ast.AST) -> set[str]:
    return set(re.findall(r"\w+", ast.unparse(node)))


def _bound_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _follow(path: Path, root: Path, found: dict[Path, Path]) -> None:
    if path in found:
        return
    found[path] = root
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.Import):
            base, modules = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1] if node.level else root
            modules = [".".join(filter(None, [node.module, alias.name])) for alias in node.names]
        else:
            continue
        for module in modules:
            _follow_module(module, base, root, found)


def _follow_module(module: str, base: Path, root: Path, found: dict[Path, Path]) -> None:
    """With the packages above it. An installed module's neighbours are not the user's."""
    parts = [] if is_installed(root) or module.partition(".")[0] in _OURS else module.split(".")
    for depth in range(1, len(parts) + 1):
        if imported := _find(".".join(parts[:depth]), [str(base)]):
            _follow(imported, root, found)
