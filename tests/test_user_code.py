import sys

from nighttrain.user_code import load, running_user_code

NAMED = {"data.prepare": "edited:value"}


def test_an_edit_counts_even_where_the_modules_had_been_imported_before(project, monkeypatch):
    project.write_spec()
    project.write("edited.py", "from edited_too import VALUE\n\ndef value():\n    return VALUE\n")
    project.write("edited_too.py", "VALUE = 1\n")
    monkeypatch.syspath_prepend(project.folder)
    assert load("edited:value")() == 1  # As a notebook would.
    for value in (20, 30):
        project.write("edited_too.py", f"VALUE = {value}\n")
        with running_user_code(project.spec.file, NAMED):
            assert load("edited:value")() == value
    assert sys.modules.pop("edited").value() == 1  # The notebook has its own imports back.
    assert sys.modules.pop("edited_too").VALUE == 1
