"""Checking the signatures of the user's functions from their source, before a run does any work."""

import ast
from collections.abc import Iterator
from pathlib import Path

from nighttrain.errors import SpecError, quote, suggestion
from nighttrain.spec import Spec
from nighttrain.spec.sections.push import OwnStep
from nighttrain.user_code.functions import data_functions
from nighttrain.user_code.sources import parse_file, source_files


def check_signatures(spec: Spec) -> None:
    """Raise if a function cannot be called as the spec asks, so that the mistake does not wait for the end of a run."""
    for key, name in data_functions(spec).items():
        for where, node in _definitions(spec.file, key, name):
            _check_data_function(where, node, "day" if key == "data.source" else "frame")
    for step in spec.push.steps:
        for where, node in _definitions(spec.file, f"the step {step.name}", step.function):
            _check_step(where, node, step)


def _check_data_function(where: str, node: ast.FunctionDef, argument: str) -> None:
    if node.decorator_list or node.args.vararg:
        return  # A decorator may change the signature, and *args accepts any number of arguments.
    positional = len(node.args.posonlyargs) + len(node.args.args)
    required = positional - len(node.args.defaults)
    if positional == 0 or required > 1:
        raise SpecError(f"{where} must take one argument, the {argument}.")


def _check_step(where: str, node: ast.FunctionDef, step: OwnStep) -> None:
    if not node.decorator_list:
        raise SpecError(f"{where} is not a step. Put @nighttrain.step above it.")
    annotations = {each.arg: each.annotation for each in (*node.args.args, *node.args.kwonlyargs)}
    if unannotated := [name for name, annotation in annotations.items() if annotation is None]:
        raise SpecError(f"{where} needs a type annotation on {unannotated[0]}.")
    if unknown := [name for name in step.arguments if name not in annotations]:
        hint = suggestion(unknown[0], annotations)
        raise SpecError(f"{where} has no parameter {quote(unknown[0])}, which the spec gives it.{hint}")


def _definitions(spec_file: Path, key: str, name: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Yield a function's place, for messages, and its definition. Yield nothing if its module only imports it."""
    path = next(iter(source_files(spec_file, {key: name})))
    for node in parse_file(path).body:
        if isinstance(node, ast.FunctionDef) and node.name == name.partition(":")[2]:
            yield f"{path}, line {node.lineno}: {node.name}", node
