"""Hashing the user's code, so that a stage runs again when the code that it calls has changed.

This reads the source with the standard `ast` module. Libraries that hash functions, such as cloudpickle and joblib,
need the function object, so they would have to import the user's module. That would run its top-level code and load
what it imports, often TensorFlow, only to find out whether a stored result can be reused.
"""

import ast
import hashlib
import re
from pathlib import Path

from nighttrain.user_code.functions import NamedFunctions
from nighttrain.user_code.sources import parse_file, source_files

# Code that uses one of these names can call a function without naming it.
_DYNAMIC_LOOKUPS = {"globals", "vars", "eval", "modules"}


def source_digest(spec_file: Path, named: NamedFunctions) -> list[tuple[str, str]]:
    """Return the name and the SHA-256 of each source file of the functions."""
    return [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in source_files(spec_file, named)]


def code_digest(spec_file: Path, named: NamedFunctions) -> str:
    """Return a digest of all the code that the functions may run.

    It does not change when an unrelated function in the same module is edited.
    """
    digest = hashlib.sha256()
    for key, name in named.items():
        own_file, *imported = source_files(spec_file, {key: name})
        statements = {path: parse_file(path).body for path in (own_file, *imported)}
        # If another module imports this one back, it could call any of its functions, so all of them count.
        is_imported_back = any(own_file.stem in _words(parse_file(path)) for path in imported)
        if not is_imported_back:
            function = name.partition(":")[2]
            statements[own_file] = _reachable_statements(statements[own_file], function)
        texts = [_source_text(path, nodes) for path, nodes in statements.items()]
        digest.update(b"\n".join([name.encode(), *texts]))
    return digest.hexdigest()


def _reachable_statements(body: list[ast.stmt], function: str) -> list[ast.stmt]:
    """Return a module's statements, without the functions that neither `function` nor top-level code can reach."""

    kept = [node for node in body if not _runs_only_when_called(node)]
    mentioned = {function}.union(*map(_words, kept))
    while True:
        others = [node for node in body if node not in kept]
        if not mentioned & _DYNAMIC_LOOKUPS:
            others = [node for node in others if getattr(node, "name", "") in mentioned]
        if not others:
            return [node for node in body if node in kept]
        kept += others
        mentioned = mentioned.union(*map(_words, others))


def _runs_only_when_called(node: ast.stmt) -> bool:
    """Return whether this is a function with no decorator but `step`. Another decorator might register or call it."""
    return isinstance(node, ast.FunctionDef) and all("step" in _words(each) for each in node.decorator_list)


def _source_text(path: Path, nodes: list[ast.stmt]) -> bytes:
    """Return the statements as they are written, because `ast.dump` and `ast.unparse` differ among Python versions."""
    lines = path.read_bytes().splitlines()
    chosen: list[bytes] = []
    for node in nodes:
        first_line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        chosen += lines[first_line - 1 : node.end_lineno]
    return b"\n".join(chosen)


def _words(node: ast.AST) -> set[str]:
    return set(re.findall(r"\w+", ast.unparse(node)))
