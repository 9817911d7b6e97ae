"""Replaying a range of nights, and scoring each night's release on the days that followed."""

import errno
import logging
import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from nighttrain.cloud import Access
from nighttrain.commands.preview import usable_rows
from nighttrain.errors import DataError, Diverged, SpecError, StageError
from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.forecasts.rolling import RollingOrigins
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.selection import Selection
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.weights import row_weights
from nighttrain.pipeline.run import Run
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import release_runner, score_release
from nighttrain.reports.backtest import Backtest, Replayed
from nighttrain.spec import Spec
from nighttrain.spec.dates import Window, data_date
from nighttrain.spec.sections.push import Push
from nighttrain.stages.ingest import expectations, ingest
from nighttrain.store import Store, open_store
from nighttrain.tasks.base.outputs import concatenate, take
from nighttrain.tasks.registry import scoring_of

log = logging.getLogger(__name__)

_ROWS_IN_BATCH = 256


def backtest(spec: Spec, first: date, last: date, every: int, access: Access) -> Backtest:
    """Replay the nights on this machine, in a temporary store, and without publishing anything."""
    if not spec.data.dated:
        raise SpecError(
            f"{spec.file.name}: a backtest needs dates. Put {{date}} in data.source, or name a data.date_column."
        )
    if last < first:
        raise SpecError(f"--from {first} is after --to {last}. Swap them.")
    spec = spec.model_copy(
        update={
            "train": spec.train.model_copy(update={"vertex": None}),
            "push": Push(checks=spec.push.checks),
            "score": None,
        }
    )
    days = [first + timedelta(offset) for offset in range(0, (last - first).days + 1, every)]
    with TemporaryDirectory(prefix="nighttrain-backtest-") as scratch:
        store = open_store(scratch, spec.name, access)
        try:
            nights = list(_replay(spec, store, days, every))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise StageError(
                f"The temporary folder {Path(scratch).parent} is full, and a backtest keeps its store there. Free some "
                "space, or set TMPDIR to a folder on a larger disk."
            ) from None
        releases = History.read(store).releases
        metric = releases[0].manifest.metric if releases else None
    if all(night.outcome == "stopped" for night in nights):
        raise DataError(f"Every night stopped. The last night's reason: {' '.join(nights[-1].reasons)}")
    if all(night.outcome in ("stopped", "failed") for night in nights):
        last_failure = next(night for night in reversed(nights) if night.outcome == "failed")
        raise Diverged(f"No night trained a model. On {last_failure.data_date}: {' '.join(last_failure.reasons)}")
    return Backtest(pipeline=spec.name, metric=metric, nights=nights)


def _replay(spec: Spec, store: Store, days: Sequence[date], every: int) -> Iterator[Replayed]:
    for day in days:
        run = Run.start(spec.name, store, day)
        try:
            run.execute_all(spec)
        # As in production, the current release stays and the next night still runs.
        except (DataError, Diverged) as error:
            log.warning("%s", error)
        result, standing = run.result(), History.read(store).standing
        night = Replayed(data_date=day, outcome=result.outcome, reasons=result.reasons)
        if standing:
            task = standing[-1].manifest.model.signature.task
            last_day = day + timedelta(task.days_ahead or every)
            if spec.data.function:
                last_day = min(last_day, data_date(spec))
            following = Window(day + timedelta(1), last_day)
            metric = standing[0].manifest.metric or ""
            rows, score = _score(spec, store, standing[-1], following, metric)
            _, first_score = _score(spec, store, standing[0], following, metric)
            scores = {"release": standing[-1].version, "rows": rows, "score": score, "first_release_score": first_score}
            night = night.model_copy(update=scores)
        yield night


def _score(spec: Spec, store: Store, release: Release, days: Window, metric: str) -> tuple[int, float | None]:
    """Return how many rows of those days have a label that the release knows, and its TFLite score on them."""
    signature, run = release.manifest.model.signature, release_runner(release, "tflite")
    if signature.history:
        return _score_forecasts(spec, store, release, days, metric)
    try:
        settings = IngestSettings.of(spec, store.access)
        plan, profiled = Ingestion(settings, days, expectations(spec, release), store).plan()
    except DataError:
        return 0, None
    readables = [
        (selected.source, plan.parser(profile), selected.day_filter)
        for selected, profile in profiled
        if not selected.is_test_source
    ]
    batches = [rows for readable in readables for rows, *_ in usable_rows(readable) if len(rows)]
    if not batches or signature.mismatches(plan.schema):
        return 0, None
    rows = pa.concat_batches(batches)
    parts = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / _ROWS_IN_BATCH))
    outputs = concatenate([run(signature.feed(rows.take(numbers), numbers)) for numbers in parts])
    scoring = scoring_of(signature.task)
    truth = scoring.truth(scoring.labels(rows.column, signature.label))
    known = scoring.knows(truth)
    weights = row_weights(plan.schema, rows.filter(known))
    return int(known.sum()), scoring.measure(truth[known], take(outputs, known), weights)[metric]


def _score_forecasts(spec: Spec, store: Store, release: Release, days: Window, metric: str) -> tuple[int, float | None]:
    """Score the forecasts that the release would have made on the night before those days."""
    delay = timedelta(spec.data.label_delay_days)
    try:
        examples = ingest(spec, store, days.last, release)
    except DataError:
        return 0, None
    test = RollingOrigins(spec, examples, Selection.of_days(examples, days.first - delay, days.last), one_origin=True)
    forecasts = score_release("the release", release, "tflite", test) if test else None
    if not isinstance(forecasts, Predictions):
        return 0, None
    return len(test), forecasts.scoring.measure(test.rows.truth(forecasts.scoring), forecasts.outputs)[metric]
