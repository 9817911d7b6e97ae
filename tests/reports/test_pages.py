from html.parser import HTMLParser
from pathlib import Path

import pytest

from nighttrain.evaluation.sentences import number
from tests.project import customers, summary_of


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.elements, self.addresses, self.text = [], [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.elements.append((tag, dict(attributes)))
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data if self.lasttag not in ("style", "title") else ""


def test_users_text_stays_text_in_pages_and_csv_files(project):
    rows = (
        customers()
        .rename(columns={"plan": "<script>"})
        .replace({"yes": "=1+1", "no": "<b onclick=x>", "pro": "</td><img src=//x>"})
    )
    project.write("data.csv", rows)
    project.write_spec(evaluate={"slices": ["<script>"], "tolerance": 0.2})
    project.run()
    page = Page(project.run("--set", "train.seed=1")["report"])
    assert "script" not in page.tags
    for shown in ("<script>", "=1+1", "<b onclick=x>", "</td><img src=//x>"):
        assert shown in page.text
    assert not any("onclick" in attributes for _, attributes in page.elements)
    assert page.addresses == ["../../history.html", f"../../{project.history.current.entry.key}/model.tflite"]
    sections = [
        "Pushed release 2",
        "Comparison",
        "Slices",
        "Curves",
        "Confusion matrix",
        "The worst mistakes",
        "TFLite files",
        "Timings",
    ]
    assert sorted(sections, key=page.text.index) == sections
    assert {row["prediction"] for row in project.predict("data.csv")} == {"'=1+1", "<b onclick=x>"}


@pytest.mark.parametrize(
    ("setting", "status", "headline"),
    [
        ("train.learning_rate=1e-9", 0, "Rejected"),
        ("data.label=absent", 3, "Stopped"),
        ("train.learning_rate=1e30", 1, "Failed"),
    ],
)
def test_every_run_has_a_report_that_starts_with_its_verdict_and_a_line_in_the_history(
    released, setting, status, headline
):
    result = released.run("--set", setting, status=status)
    text = Page(result["report"]).text
    assert text.index(headline) < text.index(result["reasons"][0]) < text.index("Timings")
    history = Page(released.store.uri("history.html"))
    rows = [Path(released.store.uri(address)) for address in history.addresses if address.startswith("runs/")][1:]
    assert (len(rows), rows[0], history.tags.count("svg")) == (2, Path(result["report"]), 1)
    assert (
        history.text.index(f"Last run{headline}") < history.text.index("Current release1") < history.text.index("Runs")
    )

    assert text.index(headline) < text.index("Release 1 stays current") < text.index("Timings")
    download = Path(result["report"]).parent / Page(result["report"]).addresses[1]
    assert download.read_bytes() == released.history.current.read("model.tflite")
    if headline == "Rejected":
        checks = summary_of(result, "evaluate")["verdict"]["checks"]
        limit = next(check["least_gain"] for check in checks if check["kind"] == "baseline")
        assert f"The limit is a loss of {number(-limit, 2)}." in " ".join(result["reasons"])
        assert text.index(f"limit \N{MINUS SIGN}{number(-limit, 2)}") < text.index(result["reasons"][0])


def test_the_worst_mistakes_of_an_image_model_are_pictures(project):
    project.pictures()
    for path in sorted(project.folder.glob("photos/across/*"))[:20]:
        path.rename(project.folder / "photos/down" / f"wrong{path.name}")
    page = Page(project.run("--until", "evaluate", "--set", "data.split.test=0.3")["report"])
    assert "down, taken for across" in page.text
    assert any(address.startswith("data:image/jpeg") for address in page.addresses)
