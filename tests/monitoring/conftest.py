import pytest

from tests.project import Project, customers

DAILY = {"source": "days/{date}.csv"}
NEVER = ("--set", "evaluate.limits={accuracy: {min: 1}}")


def drifted(seed):
    """Customers whose spending comes in another unit from some day on."""
    rows = customers(500, seed)
    return rows.assign(spend=rows.spend * 10)


@pytest.fixture(scope="session")
def _daily_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("daily"))
    for day in range(1, 6):
        project.write(f"days/2024-03-0{day}.csv", customers(500, day))
    project.write_spec(DAILY, evaluate={"slices": ["plan"], "tolerance": 0.15})
    assert project.run("--date", "2024-03-03")["live"] is None
    return project


@pytest.fixture
def daily(_daily_once, tmp_path):
    """A project with a file for each of 1 to 5 March, whose release 1 has the data up to 3 March."""
    return _daily_once.copy_to(tmp_path / "project")
