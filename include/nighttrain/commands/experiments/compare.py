"""Scoring experiments and releases on the same rows, none of which any of them trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from nighttrain.commands.experiments.named_models import NamedModel, find_models, why_unfit
from nighttrain.errors import DataError, SpecError, listing
from nighttrain.evaluation.comparison import Comparison, LabelledRows, Metrics, Pairing, Predictions
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.ingest.examples import ExamplesArtifact, identities
from nighttrain.releases.history import History
from nighttrain.releases.scoring import Runtime
from nighttrain.spec import Spec
from nighttrain.spec.load import changed
from nighttrain.stages.ingest import ingest
from nighttrain.store import Document, Record, Store
from nighttrain.tasks.base.outputs import take

ConfidenceInterval = tuple[float, float]


class ComparedModel(Record):
    name: str
    version: int | None
    """The number of a release, or None for an experiment."""
    outcome: str
    data_date: date
    metrics: Metrics
    interval: ConfidenceInterval | None
    """The 95% interval of the deciding metric."""
    gain: float | None
    """The gain over the first model. It is positive if this one is better, whichever way the metric runs."""
    gain_interval: ConfidenceInterval | None
    settings: dict[str, Any]
    """The settings that are not the same for all the models."""


class SideBySide(Document):
    pipeline: str
    metric: str
    runtime: Runtime
    data_date: date
    rows: int
    rows_left_out: int
    """The test rows that a model trained on, whose class a model lacks, or whose label is an extreme outlier."""
    models: list[ComparedModel]
    warnings: list[str]


def compare(spec: Spec, store: Store, names: Sequence[str | int]) -> SideBySide:
    """Score the models on the test rows of the newest data date among them, and measure each against the first."""
    models = find_models(store, names)
    spec = changed(spec, {"evaluate.slices": []})  # The rows of another run may lack the columns of today's slices.
    day = max(named.data_date for named in models)
    runtime: Runtime = "tflite" if all(named.has_runnable_file for named in models) else "savedmodel"
    tests = _test_sets(spec, store, models, day)
    scored = [
        test.predictions(ScoredModel(named.title, named.model, named.folder, named.runner(runtime)))
        for named, test in zip(models, tests, strict=True)
    ]
    rows, alike = tests[0].rows, _on_equal_terms(scored)
    pairings = [Pairing(rows, predictions, alike[0]) for predictions in alike]
    fair = int(pairings[0].fair.sum())
    if not fair:
        raise DataError(
            f"None of the {len(tests[0]):,} test rows of {day} is new to all the models and of a class that they all "
            "know. Compare models that have the same data.split."
        )
    metric = spec.evaluate.metric or alike[0].scoring.default_metric
    differing = _differing_keys(models)
    compared = []
    for named, pairing in zip(models, pairings, strict=True):
        metrics, interval = _own_scores(pairing, rows, metric)
        difference = pairing.compare(metric)
        gain = None if named is models[0] else difference.gain
        compared.append(
            ComparedModel(
                name=named.name,
                version=named.version,
                outcome=named.outcome,
                data_date=named.data_date,
                metrics=metrics,
                interval=interval,
                gain=gain,
                gain_interval=None if gain is None else (gain - difference.margin, gain + difference.margin),
                settings={key: named.settings.get(key) for key in differing},
            )
        )
    unknown = [predictions.name for predictions in scored if predictions.seen is None]
    return SideBySide(
        pipeline=spec.name,
        metric=metric,
        runtime=runtime,
        data_date=day,
        rows=fair,
        rows_left_out=len(tests[0]) - fair,
        models=compared,
        warnings=[
            f"It cannot be known which of these rows {name} trained on, so it may look better than it is."
            for name in unknown
        ],
    )


def _test_sets(spec: Spec, store: Store, models: list[NamedModel], day: date) -> list[TestSet]:
    """Return a test set for each model. They hold the same rows, though perhaps with other columns."""
    problems = []
    for examples in _possible_examples(spec, store, models, day):
        shared, tests = open_test_set(spec, examples), []
        for named in models:
            reason = why_unfit(named, examples.summary)
            if reason is None:
                tests.append(shared)
            elif (own := named.examples(store)) and _are_the_same_rows(shared, open_test_set(spec, own)):
                tests.append(open_test_set(spec, own))
            else:
                problems.append(f"{named.title} cannot be scored on the rows of the others: {reason}")
        if len(tests) == len(models):
            return tests
    raise SpecError(
        f"{listing(named.title for named in models)} have no test rows in common, because {problems[0]}. Models "
        "with different columns can be compared if they have the same data, data date and label, and a split that "
        "does not depend on their columns: set data.split.key, or split by time."
    )


def _possible_examples(spec: Spec, store: Store, models: list[NamedModel], day: date) -> Iterator[ExamplesArtifact]:
    """Yield the rows that the runs of that day have stored, largest first. If they are pruned, read the data again."""
    found = [named.examples(store) for named in models if named.data_date == day]
    stored = [examples for examples in found if examples]
    yield from sorted(stored, key=lambda examples: (-examples.summary.rows["test"], examples.key))
    if not stored:
        yield ingest(spec, store, day, History.read(store).baseline(day))


def _are_the_same_rows(one: TestSet, other: TestSet) -> bool:
    """Tell whether two test sets have the same days and labels in the same order, and come from the same files."""
    sources = [[origin.digest for origin in test.examples.summary.origins] for test in (one, other)]
    days = [identities(test.examples, "test")["day"] for test in (one, other)]
    return sources[0] == sources[1] and np.array_equal(days[0], days[1]) and one.rows.labels.equals(other.rows.labels)


def _on_equal_terms(scored: list[Predictions]) -> list[Predictions]:
    """Keep only the classes that all the models know, and count a row as seen if any of them trained on it."""
    scoring = scored[0].scoring
    for predictions in scored:
        scoring = scoring.shared_with(predictions.task)
    seen = np.any([~predictions.unseen for predictions in scored], axis=0)
    return [replace(p, scoring=scoring, outputs=scoring.narrowed(p.outputs, p.task), seen=seen) for p in scored]


def _own_scores(pairing: Pairing, rows: LabelledRows, metric_name: str) -> tuple[Metrics, ConfidenceInterval | None]:
    """Return the metrics of the pairing's own model, and the 95% interval of the deciding one."""
    chosen = np.flatnonzero(pairing.fair)
    truth, outputs = pairing.truth[chosen], take(pairing.outputs[0], chosen)
    weights = rows.weights_of(chosen)
    metrics, metric = pairing.scoring.measure(truth, outputs, weights), pairing.scoring.metrics()[metric_name]
    value = metrics[metric_name]
    if value is None:
        return metrics, None
    margin = Comparison(
        metric=metric_name,
        against="",
        rows=len(chosen),
        standard_error=standard_error(metric.influence(truth, outputs, weights), rows.groups[chosen]),
        row_effect=metric.row_effect(value, truth, weights),
    ).margin
    low = max(value - margin, 0) if metric.scale != "explained variance" and value >= 0 else value - margin
    high = min(value + margin, 1) if metric.higher_is_better else value + margin
    return metrics, (low, high)


def _differing_keys(models: list[NamedModel]) -> list[str]:
    keys = dict.fromkeys(key for named in models for key in named.settings)
    first = models[0].settings
    return [key for key in keys if any(named.settings.get(key) != first.get(key) for named in models)]
