import pandas as pd

from tests.project import command, customers


def test_a_date_in_the_last_column_is_not_guessed_to_be_the_label(project):
    project.write("data.csv", customers(100).assign(updated=pd.date_range("2024-01-01", periods=100)))
    assert command("init", project.folder / "data.csv", "--output", project.spec_path).status == 0
    assert project.spec.data.label == "left"
