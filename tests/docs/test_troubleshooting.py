"""Each message on the page is provoked here or, where that would take a training or a service, found in the source."""

import ast
import re
import shutil
from functools import cache

import pytest

from tests.manual import read, shows
from tests.project import ROOT, VERTEX, customers

MESSAGES = re.findall(r"^\| `(.*?)` \|", read("docs/troubleshooting.md"), re.MULTILINE)


def run(project, data=None, rows=None, **sections):
    project.write("data.csv", customers() if rows is None else rows)
    project.write_spec(data, **sections)
    return project("run", "--date", "2024-03-02", "--until", "validate")


def run_days(project, *days, **data):
    for number, rows in enumerate(days, 1):
        project.write(f"2024-03-0{number}.csv", rows)
    return run(project, {"source": "{date}.csv"} | data)


def predict_without_a_store(project):
    shutil.rmtree(project.location)
    return project("predict", project.folder / "data.csv", "--output", project.folder / "out.csv")


def fetch_with(project, name, content):
    path = project.history.current.folder / name
    path.unlink()
    path.write_text(content)
    return project("fetch", "--output", project.folder / "fetched")


# By some of the message's words. Each is given a project that has a release.
PROVOKED = {
    "is not a key": lambda p: run(p, {"lable": "left"}),
    "needs dates": lambda p: run(p, {"window_days": 3}),
    "is after today": lambda p: p("run", "--date", "2999-01-01"),
    "beside the spec": lambda p: run(p, model={"function": "absent:build"}),
    "There is no release": predict_without_a_store,
    "there is nothing at": lambda p: run(p, {"source": "absent.csv"}),
    "has no data": lambda p: run_days(p, customers(), window_days=1),
    "no such column": lambda p: run(p, {"label": "lef"}),
    "not UTF-8": lambda p: run(p, rows=customers().assign(plan="Привет, как дела").to_csv().encode("cp1251")),
    "the month first": lambda p: run(p, rows=customers().assign(joined="01/02/2024")),
    "between thousands": lambda p: run(p, rows=customers().assign(spend="1,234")),
    "data.max_skipped": lambda p: run(p, rows=customers().assign(left=lambda r: r["left"].where(r["age"] > 30))),
    "and it is missing": lambda p: run_days(p, customers(), customers(seed=1).drop(columns="age")),
    "too many to be classes": lambda p: run(p, rows=customers().assign(left=range(1500))),
    "data.ready_file": lambda p: run(p, {"ready_file": "_SUCCESS"}),
    "There are no rows for": lambda p: run_days(p, customers()),
    "now missing or dropped": lambda p: run(p, {"drop": ["age"]}),
    "gives the label away": lambda p: run(p, rows=customers().assign(cancelled=lambda r: r["left"] == "yes")),
    "looks like an id": lambda p: run(p, rows=customers().assign(customer_id=[f"A{n % 300}" for n in range(1500)])),
    "already the current release": lambda p: p("run", "--date", "2024-03-02"),
    "Vertex AI can reach": lambda p: run(p, train={"vertex": VERTEX}),
    "differs from its checksum": lambda p: fetch_with(p, "labels.txt", "yes\nno\n"),
    "has format version": lambda p: fetch_with(p, "manifest.json", '{"format_version": 99}'),
}


@pytest.mark.parametrize("words", PROVOKED)
def test_the_product_says_what_the_page_quotes(released, words):
    (message,) = (message for message in MESSAGES if words in message)
    said = PROVOKED[words](released)
    assert shows(message, said.out + said.err), said


@pytest.mark.parametrize("message", [m for m in MESSAGES if not any(words in m for words in PROVOKED)])
def test_each_other_message_is_in_the_source(message):
    assert any(shows(message, text) for text in texts_in_the_source())


@cache
def texts_in_the_source():
    paths = [*ROOT.glob("include/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    return [
        "".join(str(part.value) if isinstance(part, ast.Constant) else "_" for part in getattr(node, "values", [node]))
        for node in nodes
        if isinstance(node, ast.Constant | ast.JoinedStr)
    ]
