"""Loading all the specs of a folder. Parsing a DAG does this, so it imports nothing heavy."""

import re
from pathlib import Path

from nighttrain.errors import SpecError
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.yaml_file import MAX_BYTES, YamlFile
from nighttrain.stages.registry import stages_of


def load_specs(folder: Path) -> tuple[list[Spec], list[str]]:
    """Return the valid specs in a folder, and an error message for each broken one."""
    if not folder.is_dir():
        return [], [f"{folder}: expected a folder of specs, and there is none."]
    specs: dict[str, Spec] = {}
    errors = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
            continue
        try:
            spec = load_spec(path)
            stages_of(spec)  # This refuses a step that has the name of a stage.
        except SpecError as error:
            if _is_meant_as_a_spec(path):
                errors.append(str(error))
            continue
        first = specs.setdefault(spec.name, spec)
        if first is not spec:
            errors.append(f"{path}: the name {spec.name} is taken by {first.file.name}. Give each pipeline its own.")
    return list(specs.values()), errors


def _is_meant_as_a_spec(path: Path) -> bool:
    """Tell a broken spec from the other YAML files of a project, such as a reviewed schema or a Compose file."""
    try:
        content = YamlFile.read(path, "spec").content
        keys = set(content) if isinstance(content, dict) else set()
    except SpecError:
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
        except OSError:
            return True
        keys = set(re.findall(r"^(\w+) *:", text, re.MULTILINE))
    return "task" in keys or {"name", "data"} <= keys or bool(keys and keys <= {"name", "data", "label", "schedule"})
