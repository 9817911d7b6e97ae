"""A model that was rolled back stays out, even if an upgrade of Nighttrain has given it another id."""

from dataclasses import replace

import pytest

from nighttrain.releases.history import roll_back
from nighttrain.releases.promotion import promote
from nighttrain.store import open_store
from nighttrain.store.checksums import File
from nighttrain.tasks.model_files import WEIGHTS
from tests.releases.proposals import propose


def with_weights(proposal, weights):
    def write_files(draft):
        proposal.write_files(draft)
        (draft.folder / WEIGHTS).parent.mkdir(exist_ok=True)
        (draft.folder / WEIGHTS).write_bytes(weights)

    return replace(proposal, write_files=write_files, weights=File.of(weights))


@pytest.mark.parametrize(
    ("weights", "force", "outcome"),
    [(b"withdrawn", False, "rejected"), (b"withdrawn", True, "pushed"), (b"retrained", False, "pushed")],
)
def test_a_withdrawn_model_is_recognised_by_its_weights(tmp_path, weights, force, outcome):
    store = open_store(str(tmp_path), "p")
    promote(store, with_weights(propose(store, "first", 1), b"kept"))
    promote(store, with_weights(propose(store, "second", 2, model="id before the upgrade"), b"withdrawn"))
    roll_back(store, None, "ann")
    again = propose(store, "third", 2, model="id after the upgrade", force=force)
    promotion = promote(store, with_weights(again, weights))
    assert promotion.outcome == outcome
    if outcome == "rejected":
        assert "release 2, which was rolled back" in promotion.reasons[0]
