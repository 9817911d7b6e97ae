"""The examples of the manual, so that tests can run the very text that users read."""

import re

import yaml

from tests.project import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text("utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def blocks(page, language):
    return [block for found, block in FENCED.findall(read(page)) if found == language]


def example(page, holding, language="python"):
    """The one block of the page that holds that text."""
    (found,) = (block for block in blocks(page, language) if holding in block)
    return yaml.safe_load(found) if language == "yaml" else found


def commands(block):
    """Each starts a line, and goes on over the indented ones."""
    return re.split(r"\n+(?=\S)", block.strip())


def shows(quoted, said):
    """Whether the manual's quotation is in what was said. `...` stands for anything, and a number for any number."""
    parts = (r"\d[\d,.]*".join(map(re.escape, re.split(r"\d[\d,.]*", part))) for part in quoted.strip().split("..."))
    return bool(re.search(".*?".join(parts), said, re.DOTALL))
