"""Checks of the library's shape that import-linter cannot make. `make lint` runs them."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "include/nighttrain", ROOT / "plugins/nighttrain_airflow"]
MOST_FILES_IN_A_FOLDER = 12


def import_cycles() -> Iterator[str]:
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        yield f"These modules import each other: {' <- '.join(error.args[1])}"


def crowded_folders() -> Iterator[str]:
    for package in PACKAGES:
        for folder in sorted({path.parent for path in package.rglob("*.py")}):
            modules = [path for path in folder.glob("*.py") if path.name != "__init__.py"]
            if len(modules) > MOST_FILES_IN_A_FOLDER:
                yield f"{folder.relative_to(ROOT)} has {len(modules)} modules side by side. Group some in a folder."


def classes_with_one_name() -> Iterator[str]:
    """One name should mean one thing."""
    places = defaultdict(list)
    for path in sorted(path for package in PACKAGES for path in package.rglob("*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(str(path.relative_to(ROOT)))
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"The class name {name} is used in {' and in '.join(paths)}. Rename one."


if __name__ == "__main__":
    sys.exit("\n".join([*import_cycles(), *crowded_folders(), *classes_with_one_name()]) or 0)
