"""The text of the generated Swift client. No Swift compiler reads it."""

import re

import pytest

from nighttrain.features.image import ImageType
from tests.clients.made_up import AWKWARD_NAMES, DETECTOR, GENERATOR, clients_for, columns, signature_with
from tests.manual import example

# A literal has no line break and no interpolation.
LITERAL = r'"(?:[ !#-\[\]-~]|\\["\\]|\\u\{[0-9a-f]{1,6}\})*"'


def swift(folder, signature):
    return clients_for(folder, "churn", signature, portable=True)["Swift"].read_text()


def value_of(literal):
    return re.sub(r"\\u\{(\w+)\}|\\(.)", lambda escape: escape[2] or chr(int(escape[1], 16)), literal[1:-1])


def parameters(source):
    declared = re.search(r"func predict\(\n(.*?)\n    \) throws", source, re.DOTALL)[1]
    return dict(parameter.strip().split(": ") for parameter in re.sub(" *//.*", "", declared).split(","))


def test_names_from_the_data_stay_text_and_get_identifiers_of_their_own(tmp_path):
    keywords = ["self", "Self", "in", "inout", "func", "let", "default", "nil", "repeat", "outputs", "_"]
    names = [*AWKWARD_NAMES, *keywords]
    source = swift(tmp_path, signature_with(columns(names)))
    passed = re.findall(rf"^ +({LITERAL}): Self\.\w+\((\w+)(?:\)|, size|\?\.time)", source, re.MULTILINE)
    assert [value_of(literal) for literal, _ in passed] == sorted(names)
    identifiers = list(parameters(source))
    assert identifiers == [identifier for _, identifier in passed]
    assert all(re.fullmatch(r"[a-z]\w*", name, re.ASCII) and name not in keywords for name in identifiers)


@pytest.mark.parametrize("signature", [signature_with(columns("abc")), DETECTOR, GENERATOR])
def test_each_helper_that_is_called_is_declared_and_the_brackets_match(tmp_path, signature):
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|//.*', "", swift(tmp_path, signature))
    assert set(re.findall(r"(?:Self|self|known)\.(\w+)\(", code)) <= set(re.findall(r"func (\w+)", code))
    assert not re.search(r",\s*\)", code)  # Only Swift 6.1 and later allow that comma.
    brackets = re.sub(r"[^][(){}]", "", code)
    while (fewer := re.sub(r"\(\)|\[\]|\{\}", "", brackets)) != brackets:
        brackets = fewer
    assert brackets == ""


def test_the_guide_passes_the_arguments_in_the_order_that_swift_demands(rolling_out):
    declared = parameters(rolling_out.history.current.read("clients/ChurnModel.swift").decode())
    assert declared == {"age": "Float?", "plan": "String?", "signedUp": "Date?", "spend": "Float?"}
    call = re.search(r"predict\((.*)\)", example("docs/guides/ios.md", "ChurnUpdater", "swift"))[1]
    assert re.findall(r"(\w+):", call) == list(declared)


def test_a_language_gets_no_client_for_a_file_that_it_cannot_call(tmp_path, monkeypatch):
    assert {"Kotlin", "Swift"} & set(clients_for(tmp_path, "p", DETECTOR, portable=False)) == {"Kotlin"}
    monkeypatch.setattr(ImageType, "dtype", "bool")
    assert {"Kotlin", "Swift", "Python"} & set(clients_for(tmp_path, "p", DETECTOR, portable=True)) == {"Python"}
