import numpy as np
import pandas as pd
import pytest

from tests.project import Project, customers

PLANS = {"basic": "basic", "plus": "plüs 東京 🙂", "pro": "pro"}


def subscribers(seed):
    """Customers with a date, non-ASCII categories and missing values."""
    rows, random = customers(700, seed), np.random.default_rng(seed)
    moments = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 300 * 86_400, len(rows)), "s")
    rows = rows.assign(plan=rows.plan.map(PLANS), **{"signed up": moments.strftime("%Y-%m-%d %H:%M:%S")})
    for offset, name in enumerate(["plan", "spend", "signed up"]):
        rows.loc[offset::40, name] = None
    return rows


@pytest.fixture(scope="session")
def _published_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("published"))
    project.write_spec(
        {"source": "days/{date}.csv"},
        timezone="Asia/Tokyo",
        evaluate={"tolerance": 0.15},  # On so few test rows, a good model could be rejected by chance.
        export={"platforms": ["android", "ios", "web"]},
        push={"publish": {"to": "site", "rollout": [10, 50, 100]}},
    )
    for night in range(1, 6):
        project.write(f"days/2024-03-0{night}.csv", subscribers(night))
    for night in (2, 3):
        assert project.run("--date", f"2024-03-0{night}")["outcome"] == "pushed"
    return project


@pytest.fixture
def rolling_out(_published_once, tmp_path):
    """A project for every platform, whose release 1 is stable and whose release 2 is on 10% of devices."""
    return _published_once.copy_to(tmp_path / "project")
