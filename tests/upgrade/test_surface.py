"""Whatever a released version offered to its users is still there."""

from pathlib import Path

import pytest

from tests.upgrade.surface.describe import describe
from tests.upgrade.versions import RELEASED_COMMITS

# Facts that no longer hold, each with the reason why no user is harmed. The released files are never edited.
CHANGED_ON_PURPOSE = {
    "spec evaluate.tolerance has the default 0": "Unset, it allows for the luck of training. A given 0 still means 0.",
    "command nighttrain prune --keep has the default 10": "It is still 10, unless the spec has the newer prune.keep.",
    "python nighttrain_airflow.VertexTrainOperator(deferrable) has the default True": (
        "It still defers, unless the spec has the newer airflow.deferrable."
    ),
}


@pytest.fixture(scope="module")
def todays_surface(tmp_path_factory):
    return set(describe(tmp_path_factory.mktemp("surface")))


@pytest.mark.parametrize("commit", RELEASED_COMMITS)
def test_todays_public_surface_contains_the_released_one(todays_surface, commit):
    released = (Path(__file__).parent / "surface" / f"{commit}.txt").read_text().splitlines()
    assert released
    lost = [fact for fact in released if fact not in todays_surface and fact not in CHANGED_ON_PURPOSE]
    assert not lost, f"This was true of {commit}, and is not true today:\n" + "\n".join(lost)
