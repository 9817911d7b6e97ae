"""Finding the source files of the user's functions, without importing or running them."""

import ast
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from nighttrain.errors import SpecError, quote, suggestion
from nighttrain.user_code.functions import NamedFunctions

# When the project's folders are copied into an Airflow, these packages lie beside the user's modules.
_OUR_PACKAGES = ("nighttrain", "nighttrain_airflow")
NOTEBOOK_PACKAGE = "nighttrain_notebook"
"""The folder, beside the spec, to which the functions of a notebook are written."""


def source_files(spec_file: Path, named: NamedFunctions) -> dict[Path, Path]:
    """Return the files of the functions' modules, and of all that they import from their own folder, even indirectly.

    Each file maps to the folder on Python's path under which it was found.
    """
    files: dict[Path, Path] = {}
    for key, name in named.items():
        module, _, function = name.partition(":")
        path = find_module(module, [str(spec_file.parent), *sys.path])
        if path is None and module.startswith(f"{NOTEBOOK_PACKAGE}."):
            raise SpecError(
                f"{key} is the function {quote(function)} of a notebook. It was saved in the notebook's folder as "
                f"{module.replace('.', '/')}.py, and {spec_file.parent} has no such file. Copy the folder "
                f"{NOTEBOOK_PACKAGE} there, or run the notebook again from there."
            )
        if path is None:
            raise SpecError(
                f"{spec_file.name}: {key} names the module {quote(module)}, and there is no "
                f"{module.replace('.', '/')}.py beside the spec or on Python's path."
            )
        defined = _defined_names(parse_file(path))
        if function not in defined and "*" not in defined:
            raise SpecError(
                f"{spec_file.name}: {key} names {quote(function)}, "
                f"which {path} does not define.{suggestion(function, defined)}"
            )
        depth = module.count(".") + (1 if path.stem == "__init__" else 0)
        root = path.parents[depth]
        _add_file(path, root, files)
        _add_module(module, root, root, files)
    return files


def is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def parse_file(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SpecError(f"{path}, line {error.lineno}: this is not valid Python ({error.msg}).") from None


def find_module(module: str, folders: list[str]) -> Path | None:
    """Return the .py file of a dotted module name within these folders, or None if there is none."""
    module_spec = None
    for part in module.split("."):
        module_spec = PathFinder.find_spec(part, folders) if folders else None
        if module_spec is None:
            return None
        folders = [f"{base}/{part}" for base in folders if Path(f"{base}/{part}").is_dir()]
    origin = module_spec.origin if module_spec else None
    return Path(origin) if origin and origin.endswith(".py") else None


def _defined_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _add_file(path: Path, root: Path, files: dict[Path, Path]) -> None:
    """Add a file to `files`, along with the user's modules that it imports."""
    if path in files:
        return
    files[path] = root
    for node in ast.walk(parse_file(path)):
        if isinstance(node, ast.Import):
            base, modules = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1] if node.level else root
            modules = [".".join(filter(None, [node.module, alias.name])) for alias in node.names]
        else:
            continue
        for module in modules:
            _add_module(module, base, root, files)


def _add_module(module: str, base: Path, root: Path, files: dict[Path, Path]) -> None:
    """Add a module and its parent packages to `files`. What an installed module imports is not the user's code."""
    parts = module.split(".")
    if is_installed(root) or parts[0] in _OUR_PACKAGES:
        return
    for depth in range(1, len(parts) + 1):
        if imported := find_module(".".join(parts[:depth]), [str(base)]):
            _add_file(imported, root, files)
