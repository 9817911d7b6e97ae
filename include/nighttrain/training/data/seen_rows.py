"""The ids of the rows that a model has seen, so that no later comparison scores it on them."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from nighttrain.ingest.examples import ExamplesArtifact, identities
from nighttrain.tasks.model_files import TRAINED_ROWS
from nighttrain.training.job import WarmStart


@dataclass(frozen=True)
class SeenRows:
    """These fields are explained in `ModelSummary`, which has the same ones."""

    ids: np.ndarray
    last_day: date | None
    remembers_from: date | None
    knows_its_rows: bool


def seen_rows(examples: ExamplesArtifact, start: WarmStart | None) -> SeenRows:
    """Return the rows that the model trains on and, after a warm start, those that earlier models trained on.

    The earlier models' ids are kept only while they are in the window. Otherwise the list would grow for ever.
    """
    rows = identities(examples, "train", "validation")
    first_day, last_day = _day(rows["day"].min()), _day(rows["day"].max())
    if start is None:
        return SeenRows(np.unique(rows["id"]), last_day, None, True)
    inherited = np.load(start.folder / TRAINED_ROWS)
    ids = np.union1d(rows["id"], np.intersect1d(inherited, identities(examples, "test")["id"]))
    forgets_rows = not np.isin(inherited, ids).all()
    return SeenRows(
        ids,
        last_day=_latest(last_day, start.model.last_day),
        remembers_from=_latest(first_day if forgets_rows else None, start.model.remembers_from),
        knows_its_rows=start.model.knows_its_rows and start.model.split_key == examples.summary.split_key,
    )


def _day(ordinal: int) -> date | None:
    return date.fromordinal(ordinal) if ordinal else None


def _latest(*days: date | None) -> date | None:
    return max(filter(None, days), default=None)
