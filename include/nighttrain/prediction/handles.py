"""The objects that a notebook or a user's own step works with: a model, and a run's examples."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from nighttrain.errors import SpecError, counted, listing, quote
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.features.schema import fold
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, table_of
from nighttrain.ingest.readers.tables.frames import as_frame
from nighttrain.ingest.splits import SPLITS
from nighttrain.lite.variants import MAIN_FILE
from nighttrain.prediction.classes import class_columns, probability_column, typed_classes
from nighttrain.prediction.forecaster import predictor_for
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import Runtime, release_runner
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.signature import Signature

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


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
        explain: int = 0,
        typed: bool = False,
    ) -> "pd.DataFrame":
        """Return the columns that `nighttrain predict` writes.

        `rows` is a DataFrame, whose index is kept, or anything that the command takes. Set `prepared` if the rows have
        already been through `data.prepare`, as those from `Examples.frame` have. `explain` adds that many of each
        row's most influential features. With `typed`, classes such as 0 and 1 come as numbers and not as text.
        """
        predictions = self._frame(rows, runtime, prepared, explain=explain)
        if typed and self._has_probabilities and self._signature.task.answers_with_one_class:
            classes = self._signature.task.class_names
            for column in class_columns(predictions.columns):
                predictions[column] = _translated(predictions[column], classes, typed_classes(classes))
        return predictions

    def predict_proba(
        self,
        rows: "pd.DataFrame | str | Path",
        *,
        runtime: Literal["tflite", "savedmodel"] = "tflite",
        prepared: bool = False,
        typed: bool = False,
    ) -> "pd.DataFrame":
        """Return the probabilities, with one column for each class. A row that cannot be read has NaN in all of them.

        Example::

            customers["risk"] = model.predict_proba(customers)["yes"]
        """
        task = self._signature.task
        if not self._has_probabilities:
            raise SpecError(f"predict_proba is for classification, and this model's task is {task.kind}. Use predict.")
        predictions = self._frame(rows, runtime, prepared, every_class=True)
        if len(errors := predictions["error"].dropna()):
            log.warning("%s could not be read, and got NaN. The first: %s", counted(len(errors), "row"), errors.iloc[0])
        probabilities = predictions[[probability_column(name) for name in task.class_names]].astype(float)
        return probabilities.set_axis(typed_classes(task.class_names) if typed else list(task.class_names), axis=1)

    @property
    def _has_probabilities(self) -> bool:
        task = self._signature.task
        return task.class_probabilities(scoring_of(task).trivial(0)) is not None

    def _frame(
        self, rows: "pd.DataFrame | str | Path | int", runtime: str, prepared: bool, **options: Any
    ) -> "pd.DataFrame":
        import pandas as pd

        if runtime not in self._runners:
            raise SpecError(f"runtime: expected one of {listing(self._runners)}, got {quote(runtime)}.")
        given = rows if isinstance(rows, pd.DataFrame) else Path(str(rows))
        run, id_name = self._runners[runtime], self._spec.data.id
        predictor = predictor_for(self._spec, self._signature, run, self._trained_on, given, prepared, **options)
        answers = list(predictor.rows())
        # Forecasts and long signals get several answers for a row, or one for many rows.
        is_row_for_row = isinstance(rows, pd.DataFrame) and len(rows) == len(answers) and not self._signature.history
        index = rows.index if isinstance(rows, pd.DataFrame) and is_row_for_row else None
        frame = pd.DataFrame(answers, index, predictor.columns).astype({"error": object})
        if id_name and isinstance(rows, pd.DataFrame) and index is not None:
            for name, ids in rows.items():
                if fold(str(name)) == fold(id_name):
                    frame[id_name] = ids.array  # The ids keep their type, so that they can be joined on.
        return frame


def _translated(names: "pd.Series", classes: Sequence[str], values: Sequence[object]) -> "pd.Series":
    """Replace each class's name with its value. If a row has no class, the type is one of pandas' nullable ones."""
    translated = names.astype(object).map(dict(zip(classes, values, strict=True)).get)
    return translated.convert_dtypes() if names.isna().any() else translated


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
