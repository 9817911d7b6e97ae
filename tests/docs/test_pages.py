import json
import os
import re
import shlex
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from nighttrain.cli import app
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.load import _dotted_keys
from tests.manual import PAGES, blocks, commands, example, prose, read, shows
from tests.project import ROOT, STAGES


def test_the_generated_reference_is_what_the_code_gives(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/generate.py", tmp_path], check=True)
    assert {path.stem for path in tmp_path.iterdir()} == {"spec", "commands", "operators"}
    for path in tmp_path.iterdir():
        assert read(f"docs/reference/{path.name}") == path.read_text("utf-8"), "It is stale. Run: make docs"


def test_each_spec_key_is_in_the_reference_with_a_description():
    page = read("docs/reference/spec.md").replace(".METRIC.", ".")
    rows = re.findall(r"^\| \[?`([a-z_.]+)`.* \| \S.* \|$", page, re.MULTILINE)
    assert sorted([*rows, *re.findall(r"^## (\w+)\n\n\w", page, re.MULTILINE)]) == sorted(_dotted_keys(Spec))


def test_a_key_without_a_description_stops_the_generator(tmp_path):
    script = (
        "import runpy, sys; from nighttrain.spec import Spec; "
        "Spec.model_fields['copy'] = Spec.model_fields['validation']; sys.argv.pop(0); "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", script, ROOT / "docs/generate.py", tmp_path], capture_output=True)
    assert (done.returncode, b"has no description" in done.stderr) == (1, True)


def test_each_key_that_the_prose_names_exists():
    keys = set(_dotted_keys(Spec))
    named = {(page, key) for page in PAGES for key in re.findall(r"`([a-z]+(?:\.[a-z_]+)+)[`:]", prose(page))}
    files = (".csv", ".gz", ".html", ".safetensors", ".tflite", ".tsv", ".txt", ".yaml")
    assert [(p, k) for p, k in named if k.split(".")[0] in keys and k not in keys and not k.endswith(files)] == []


def test_each_link_leads_to_a_page_and_a_heading_and_the_readme_to_each_page():
    broken, reached = [], {"README.md"}
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = os.path.normpath(Path(page).parent / name) if name else page
            reached |= {target} if page == "README.md" else set()
            if not (ROOT / target).exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {link}")
    assert broken == []
    assert set(PAGES) - reached == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_page_that_the_source_names_exists():
    sources = [
        path for folder in ("include", "plugins", "dags", "benchmarks") for path in (ROOT / folder).rglob("*.py")
    ]
    assert {page for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text())} <= set(PAGES)


def test_the_specs_in_the_manual_load(project):
    """One that shows only some sections gets the others."""
    for block in (block for page in PAGES for block in blocks(page, "yaml") if not block.startswith("label:")):
        spec = {"name": "churn", "task": "classification", "data": {"source": "data.csv"}} | yaml.safe_load(block)
        load_spec(project.write("spec.yaml", yaml.safe_dump(spec)))


def test_each_call_of_the_command_in_the_manual_parses():
    calls = [line for page in PAGES for block in blocks(page, "sh") for line in commands(block)]
    for _, name, *arguments in (shlex.split(c, comments=True) for c in calls if c.startswith("nighttrain ")):
        if name.startswith("--"):
            assert any(name in option.opts for option in get_command(app).params)
        else:
            get_command(app).commands[name].make_context(name, arguments)


def test_each_python_example_is_taken_up_by_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    taken = {example(page, text) for page, text in re.findall(r'example\("(.*?\.md)", "([^"]*)"\)', tests)}
    followed_whole = re.findall(r'^GUIDE = "(.*)"', tests, re.MULTILINE)
    pages = [page for page in PAGES if page not in followed_whole]
    assert [block for page in pages for block in blocks(page, "python") if block not in taken] == []


def listed_paths(text):
    """Those of the tables' first column, as patterns."""
    names = [name for cell in re.findall(r"^\| (`.*?) \|", text, re.MULTILINE) for name in re.findall("`(.*?)`", cell)]
    return [re.sub(r"[A-Z]+|(?<=/)$", "*", name) for name in names]


def files_in(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def is_excerpt(sample, real):
    """Keys and later items may be left out. Digits differ between machines and runs."""
    if isinstance(sample, dict):
        return all(key in real and is_excerpt(value, real[key]) for key, value in sample.items())
    if isinstance(sample, list):
        return len(real) >= len(sample) and bool(real) == bool(sample) and all(map(is_excerpt, sample, real))
    if isinstance(sample, str):
        return shows(re.sub(r"\b(?=[a-f]*\d)[0-9a-f]{6,}\b", "...", sample), real)
    return isinstance(real, int | float) if type(sample) in (int, float) else sample == real


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_writes_the_files_that_its_page_lists_and_its_sample_is_real(released, stage):
    (section,) = (part for part in read("docs/reference/stages.md").split("\n## ") if part.startswith(f"{stage}\n"))
    home = Path(released.store.uri())
    pattern = {"push": "releases/*/manifest.json", "report": "runs/*/result.json"}
    (document,) = home.glob(pattern.get(stage, f"artifacts/{stage}/*/*/summary.json"))
    files, listed = files_in(document.parent), listed_paths(section)
    assert [file for file in files if not any(fnmatch(file, name) for name in listed)] == []
    assert [name for name in listed if not any(fnmatch(file, name) for file in files)] == []
    assert is_excerpt(json.loads(section.split("```json")[1].split("```")[0]), json.loads(document.read_text()))


def test_the_page_of_the_store_accounts_for_each_file_of_a_run(released):
    page, home = "docs/reference/store.md", Path(released.store.uri())
    listed = listed_paths(read(page))
    assert [file for file in files_in(home) if not any(fnmatch(file, name) for name in listed)] == []
    for sample, name in zip(blocks(page, "json"), ("artifacts/validate/*/commit-*", "releases/log/*"), strict=True):
        assert is_excerpt(json.loads(sample), json.loads(next(home.glob(name)).read_text()))
