"""The gate: whether a candidate may replace the baseline, and why, in plain sentences."""

import math
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import get_args

import numpy as np

from nighttrain.errors import DataError, counted, listing
from nighttrain.evaluation.comparison import (
    Comparison,
    LabelledRows,
    Metrics,
    Pairing,
    Predictions,
    trivial_predictions,
)
from nighttrain.evaluation.forecasts.coverage import judge_coverage
from nighttrain.evaluation.sentences import both_scores, capitalized, difference, named_rows, not_computable, number
from nighttrain.evaluation.standard_errors import FEW_GROUPS, fewest_groups
from nighttrain.evaluation.verdict import FORCEABLE, Check, CheckKind, CheckStatus, Verdict
from nighttrain.spec.sections.evaluate import Evaluate, Limit
from nighttrain.tasks.base.metric import effective_rows
from nighttrain.tasks.base.outputs import finite, take

BASELINE_ERRORS = 2
ANCHOR_ERRORS = 3
SMALLEST_SLICE = 30

_SLICES_FALSE_ALARM_RATE = 0.02
_ENOUGH_ROWS = 200
# A comparison that has lost most of its rows still counts if this many are left.
_ENOUGH_ROWS_LEFT = 1000


@dataclass(frozen=True)
class Unscorable:
    """A release that cannot make predictions for these rows."""

    name: str
    why: str


ReleasePredictions = Predictions | Unscorable | None


def judge(
    settings: Evaluate,
    rows: LabelledRows,
    candidate: Predictions,
    baseline: ReleasePredictions,
    anchor: ReleasePredictions,
    force: bool,
) -> Verdict:
    """Apply every check of the gate. `anchor` is None where the baseline is its own anchor."""
    gate = _Gate(settings, rows, candidate, force)
    metrics = gate.check_alone()
    baseline_metrics = gate.check_against_trivial()
    baseline, anchor = (_if_comparable(rows, candidate, release) for release in (baseline, anchor))

    oldest_comparison = None
    if isinstance(baseline, Predictions):
        oldest_comparison, baseline_metrics = gate.check_against_baseline(baseline)
    elif baseline:
        gate.add("baseline", False, f"{capitalized(baseline.name)} cannot be scored on these rows: {baseline.why}.")
    if isinstance(anchor, Predictions):
        oldest_comparison = gate.check_against_anchor(anchor)
    elif anchor and isinstance(baseline, Predictions):
        gate.notes.append(
            f"{capitalized(anchor.name)} was left out, since it cannot be scored on these rows: {anchor.why}."
        )

    if coverage := judge_coverage(rows, candidate, baseline if isinstance(baseline, Predictions) else None):
        gate.add("coverage", coverage.passed, coverage.sentence)
        gate.notes += coverage.notes

    return Verdict(
        metric=gate.metric,
        checks=sorted(gate.checks, key=lambda check: get_args(CheckKind).index(check.kind)),
        metrics=metrics,
        baseline_metrics=baseline_metrics,
        beats_anchor=oldest_comparison is None or is_clear_gain(oldest_comparison),
        notes=gate.notes,
    )


def check_not_worse(settings: Evaluate, rows: LabelledRows, ours: Predictions, theirs: Predictions) -> Check:
    """Apply only the gate's rule that our model must not be clearly worse than theirs."""
    gate = _Gate(settings.model_copy(update={"require": "not_worse"}), replace(rows, slices={}), ours, force=False)
    gate.check_against_baseline(theirs)
    return gate.checks[0]


def is_clear_gain(comparison: Comparison) -> bool:
    return (comparison.gain or 0) > BASELINE_ERRORS * comparison.standard_error


def _if_comparable(rows: LabelledRows, candidate: Predictions, release: ReleasePredictions) -> ReleasePredictions:
    """Return the release, or `Unscorable` if it shares too few classes with the test rows to be compared.

    On a single class, any model is perfect.
    """
    if not isinstance(release, Predictions):
        return release
    shared = candidate.scoring.shared_with(release.task)
    if shared.task.class_names == candidate.task.class_names or shared.can_compare(rows.truth(shared)):
        return release
    new = [name for name in candidate.task.class_names if name not in release.task.class_names]
    return Unscorable(
        release.name,
        f"it knows the classes {listing(release.task.class_names)} and not {listing(new)}, which leaves too few "
        "classes to compare on. A class may have been renamed",
    )


@dataclass
class _Gate:
    settings: Evaluate
    rows: LabelledRows
    candidate: Predictions
    force: bool
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def metric(self) -> str:
        return self.settings.metric or self.candidate.scoring.default_metric

    def add(
        self,
        kind: CheckKind,
        passed: bool,
        sentence: str,
        comparison: Comparison | None = None,
        least_gain: float | None = None,
    ) -> None:
        status: CheckStatus = "passed"
        if not passed:
            status = "forced" if self.force and kind in FORCEABLE else "failed"
        self.checks.append(
            Check(kind=kind, status=status, sentence=sentence, comparison=comparison, least_gain=least_gain)
        )

    def check_alone(self) -> Metrics:
        """Apply the checks that need no other model, and return the candidate's metrics."""
        scoring, chosen = self.candidate.scoring, self._rows_to_score()
        truth, outputs = self.rows.truth(scoring)[chosen], take(self.candidate.outputs, chosen)
        if not finite(self.candidate.outputs):
            advice = "Lower train.learning_rate, or check the model."
            self.add("sanity", False, f"Some of the candidate's predictions are NaN or infinite. {advice}")
        for objection in scoring.objections(truth, outputs, self.rows.examples):
            self.add("sanity", False, objection)
        metrics = scoring.measure(truth, outputs, self.rows.weights_of(chosen))
        for name, limit in self.settings.limits.items():
            self._check_limit(name, limit, metrics[name])
        return metrics

    def check_against_trivial(self) -> Metrics:
        scoring = self.candidate.scoring
        pairing = Pairing(self.rows, self.candidate, trivial_predictions(scoring, self.rows))
        comparison = pairing.compare(
            scoring.default_metric if scoring.metrics()[self.metric].one_sided else self.metric
        )
        # A small test set cannot show even a good model to be two standard errors better.
        is_small = self._effective_rows(pairing.fair) < _ENOUGH_ROWS
        is_small = is_small or fewest_groups(self.rows.groups[pairing.fair]) < FEW_GROUPS
        needed = comparison.standard_error * (1 if is_small else BASELINE_ERRORS)
        advice = "Check that the features are predictive of the label, and check the training settings."
        if scoring.trivial_is_useful:
            needed = 0
        elif is_small:
            advice = f"So few test rows can show only a large gain: add data, or enlarge the test split. {advice}"
        scores = f"{both_scores(comparison)}, which {scoring.trivial_rule}"
        if comparison.gain is None:
            self.add("trivial", False, not_computable(comparison), comparison)
        elif comparison.gain > needed:
            self.add("trivial", True, f"{scores}.", comparison, needed)
        else:
            shortfall = f"{difference(comparison)}, where a gain of more than {number(needed, 2)} is needed"
            self.add("trivial", False, f"{scores}: {shortfall}. {advice}", comparison, needed)
        return pairing.their_metrics()

    def check_against_baseline(self, baseline: Predictions) -> tuple[Comparison, Metrics]:
        pairing = self._pairing(baseline)
        comparison = pairing.compare(self.metric)
        if self.settings.require == "better" and comparison.gain is not None:
            self._check_better(comparison)
        else:
            self._check_not_worse("baseline", pairing, comparison, BASELINE_ERRORS)
        self._check_rows_left(pairing, baseline)
        self._check_slices(pairing)
        return comparison, pairing.their_metrics()

    def check_against_anchor(self, anchor: Predictions) -> Comparison:
        pairing = self._pairing(anchor)
        comparison = pairing.compare(self.metric)
        self._check_not_worse("anchor", pairing, comparison, ANCHOR_ERRORS)
        return comparison

    def _rows_to_score(self) -> np.ndarray:
        """Return the indices of the test rows that the candidate did not train on and that have no extreme label."""
        scoring, unseen = self.candidate.scoring, self.candidate.unseen
        if not unseen.any():
            raise DataError(
                "Every test row is also a training row, so the model cannot be evaluated. Use separate test data or, "
                "if identical rows are different cases, name their id column in data.split.key."
            )
        if not unseen.all():
            self.notes.append(f"Left out {counted(int((~unseen).sum()), 'test row')} that the training rows also hold.")
        extreme = scoring.extreme_labels(self.rows.truth(scoring)) & unseen
        if extreme.any():
            self.notes.append(
                f"Left out {counted(int(extreme.sum()), 'test row')} with a label so extreme that it would decide the "
                f"verdict alone: {named_rows(self.rows, extreme)}. If that is a mistake, correct it in the data."
            )
        if shortage := self._shortage(unseen):
            self.notes.append(
                f"{shortage}, so only a large loss can be told from noise. More data, or a larger test split, would "
                "let the gate detect smaller losses."
            )
        return np.flatnonzero(unseen & ~extreme)

    def _shortage(self, among: np.ndarray) -> str | None:
        """Say why these test rows tell little, if they do."""
        rows, effective = counted(int(among.sum()), "row"), round(self._effective_rows(among))
        if among.sum() < _ENOUGH_ROWS / 2:
            return f"The test set has only {rows}"
        if effective < _ENOUGH_ROWS / 2:
            return f"The test set has {rows}, but with their uneven weights they tell as much as {effective}"
        if (groups := fewest_groups(self.rows.groups[among])) < self.rows.usual_groups:
            return f"The test set has {rows}, but they come in only {groups} independent groups"
        return None

    def _effective_rows(self, among: np.ndarray) -> float:
        weights = self.rows.weights_of(among)
        return float(among.sum()) if weights is None else effective_rows(weights)

    def _pairing(self, release: Predictions) -> Pairing:
        pairing = Pairing(self.rows, self.candidate, release)
        if release.seen is None:
            self.notes.append(
                f"It cannot be known whether {release.name} trained on some of the test rows: it was adopted, or the "
                "split key, the time zone, data.prepare or the columns of old rows have changed. If it did, it looks "
                "better than it is."
            )
        elif pairing.seen_by_theirs:
            self.notes.append(f"Left out {counted(pairing.seen_by_theirs, 'test row')} that {release.name} trained on.")
        return pairing

    def _check_limit(self, name: str, limit: Limit, value: float | None) -> None:
        sides = {"at least": limit.min, "at most": limit.max}
        bounds = " and ".join(f"{side} {bound:g}" for side, bound in sides.items() if bound is not None)
        low = -math.inf if limit.min is None else limit.min
        high = math.inf if limit.max is None else limit.max
        if value is not None and low <= value <= high:
            self.add("limit", True, f"{name} {number(value)} is within its limit of {bounds}.")
            return
        found = "cannot be computed on the test rows" if value is None else f"is {number(value)}"
        advice = "Improve the model, or relax the limit."
        self.add("limit", False, f"{name} {found}, and evaluate.limits asks for {bounds}. {advice}")

    def _check_better(self, comparison: Comparison) -> None:
        passed, needed = is_clear_gain(comparison), BASELINE_ERRORS * comparison.standard_error
        rule = f"evaluate.require: better asks for a gain of more than {number(needed, 2)}"
        ending = "." if passed else ". The release stays until a candidate is clearly better."
        sentence = f"{both_scores(comparison)}: {difference(comparison)}; {rule}{ending}"
        self.add("baseline", passed, sentence, comparison, needed)

    def _check_rows_left(self, pairing: Pairing, baseline: Predictions) -> None:
        """Fail if the baseline trained on most test rows, as happens when new columns or a new key change the split."""
        left, lost = int(pairing.fair.sum()), pairing.seen_by_theirs
        is_about_as_many_as_before = 0 < 0.8 * baseline.recorded_rows <= left
        if left >= lost or left >= _ENOUGH_ROWS_LEFT or is_about_as_many_as_before:
            return
        self.add(
            "baseline",
            False,
            f"Only {left:,} of the {left + lost:,} test rows could be used, since {baseline.name} trained on the "
            "others. That is too few to trust the comparison. It happens when the columns or data.split have changed.",
        )

    def _check_slices(self, pairing: Pairing) -> None:
        comparisons = [pairing.compare(self.metric, name) for name in self.rows.slices]
        judged = [each for each in comparisons if each.rows >= SMALLEST_SLICE and each.gain is not None]
        errors = max(BASELINE_ERRORS, NormalDist().inv_cdf(1 - _SLICES_FALSE_ALARM_RATE / max(len(judged), 1)))
        for comparison in comparisons:
            if comparison in judged:
                self._check_not_worse("slice", pairing, comparison, errors)
                continue
            too_small = comparison.rows < SMALLEST_SLICE
            why = f"fewer than {SMALLEST_SLICE} rows" if too_small else f"no {self.metric} to compute"
            sentence = f"The slice {comparison.slice} has {why}."
            self.checks.append(Check(kind="slice", status="not judged", sentence=sentence, comparison=comparison))

    def _check_not_worse(self, kind: CheckKind, pairing: Pairing, comparison: Comparison, errors: float) -> None:
        if comparison.gain is None:
            self.add(kind, False, not_computable(comparison), comparison)
            return
        remark = ""
        if kind != "slice" and not self._is_worse(comparison, errors) and (extreme := pairing.extreme_errors()).any():
            # A few extreme errors widen the standard error so much that it could hide a loss on all the other rows.
            others = pairing.compare(self.metric, among=~extreme)
            if self._is_worse(others, errors):
                comparison = others
                remark = f" That is without the rows that have extreme errors: {named_rows(self.rows, extreme)}."
        passed = not self._is_worse(comparison, errors)
        if passed:
            ending = self._describe_power(comparison, errors)
        else:
            ending = f"The limit is a loss of {number(self._allowed_loss(comparison, errors), 2)}."
        sentence = f"{both_scores(comparison)}: {difference(comparison)}. {ending}{remark}"
        self.add(kind, passed, sentence, comparison, -self._allowed_loss(comparison, errors))

    def _is_worse(self, comparison: Comparison, errors: float) -> bool:
        return -(comparison.gain or 0) > self._allowed_loss(comparison, errors)

    def _allowed_loss(self, comparison: Comparison, errors: float) -> float:
        return max(errors * comparison.standard_error, self._tolerance(comparison, errors))

    def _tolerance(self, comparison: Comparison, errors: float) -> float:
        """Return the loss that is always tolerated.

        The default is the run-to-run variation of training. For slices it grows with their number, as `errors` does.
        """
        if self.settings.tolerance is not None:
            return self.settings.tolerance
        luck = self.candidate.scoring.metrics()[comparison.metric].luck(comparison.theirs or 0)
        return luck * errors / BASELINE_ERRORS if comparison.slice else luck

    def _describe_power(self, comparison: Comparison, errors: float) -> str:
        loss = comparison.detectable_loss(errors, self._tolerance(comparison, errors))
        is_share = self.candidate.scoring.metrics()[comparison.metric].scale == "share"
        if is_share and loss >= (comparison.theirs or 0):
            return "These rows are too few to detect a loss of any size."
        return f"The smallest loss that would have been detected is {number(loss, 2)}."
