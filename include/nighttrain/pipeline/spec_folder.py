"""Loading all the specs of a folder. Parsing a DAG does this, so it imports nothing heavy."""

from pathlib import Path

from nighttrain.errors import SpecError
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.yaml_file import YamlFile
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
            if not _is_schema(path):
                errors.append(str(error))
            continue
        first = specs.setdefault(spec.name, spec)
        if first is not spec:
            errors.append(f"{path}: the name {spec.name} is taken by {first.file.name}. Give each pipeline its own.")
    return list(specs.values()), errors


def _is_schema(path: Path) -> bool:
    """Tell whether a file is a reviewed schema, which may be kept in the same folder as the specs."""
    try:
        content = YamlFile.read(path, "spec").content
    except SpecError:
        return False
    return isinstance(content, dict) and set(content) - {"label"} == {"columns"}
