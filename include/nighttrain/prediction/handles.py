"""The objects that a notebook or a user's own step works with: a model, and a run's examples."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from nighttrain.errors import SpecError, listing, quote
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, table_of
from nighttrain.ingest.readers.tables.frames import as_frame
from nighttrain.ingest.splits import SPLITS
from nighttrain.lite.variants import MAIN_FILE
from nighttrain.prediction.predictor import Predictor
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import Runtime, release_runner
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.signature import Signature

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Model:
    """A released model, an experiment's model or, inside a check, the candidate.

    Example::

        Pipeline("churn.yaml").release().predict(customers)
    """

    version: int | None
    """This is the release's version, or None for a candidate or an experiment."""
    data_date: date
    metrics: dict[str, float | None]
    """These are the TFLite file's scores on the test rows."""
    tflite: Path | None
    """It is None only for an experiment that ended without a TFLite file."""
    _spec: Spec = field(repr=False)
    _signature: Signature = field(repr=False)
    _trained_on: ExamplesSummary | None = field(repr=False)
    _runners: dict[str, Runner] = field(repr=False)

    def predict(
        self,
        rows: "pd.DataFrame | str | Path | int",
        *,
        runtime: Literal["tflite", "savedmodel"] = "tflite",
        prepared: bool = False,
    ) -> "pd.DataFrame":
        """Return the columns that `nighttrain predict` writes.

        `rows` is a DataFrame, whose index is kept, or anything that the command takes. Set `prepared` if the rows have
        already been through `data.prepare`, as those from `Examples.frame` have.
        """
        import pandas as pd

        if runtime not in self._runners:
            raise SpecError(f"runtime: expected one of {listing(self._runners)}, got {quote(runtime)}.")
        given = rows if isinstance(rows, pd.DataFrame) else Path(str(rows))
        predictor = Predictor(self._spec, self._signature, self._runners[runtime], self._trained_on, given, prepared)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(list(predictor.rows()), index, predictor.columns).astype({"error": object})


def model_of(spec: Spec, release: Release) -> Model:
    manifest = release.manifest
    metrics = manifest.shipped_metrics
    runners = {name: partial(_run_release, release, name) for name in get_args(Runtime)}
    return Model(
        release.version,
        manifest.data_date,
        metrics,
        release.folder / MAIN_FILE,
        spec,
        manifest.model.signature,
        release.examples,
        dict(runners),
    )


def _run_release(release: Release, runtime: Runtime, feed: Feed) -> Outputs:
    return release_runner(release, runtime)(feed)


@dataclass(frozen=True)
class Examples:
    """A run's rows, as the model was given them."""

    _stored: ExamplesArtifact = field(repr=False)
    _timezone: str = field(repr=False)

    def frame(self, split: Literal["train", "validation", "test"]) -> "pd.DataFrame":
        """Return the features, the slice columns and the label of a split. An image is given as its file's bytes."""
        if split not in SPLITS or not self._stored.summary.rows[split]:
            raise SpecError(f"Expected a split that has rows (one of {listing(SPLITS)}), got {quote(split)}.")
        columns = self._stored.summary.columns.columns
        return as_frame(table_of(self._stored, split, columns), columns, self._timezone)
