"""The gate: whether a candidate may replace the baseline, and why, in plain sentences."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

import numpy as np

from nighttrain.errors import DataError, counted
from nighttrain.evaluation.comparison import Answers, Comparison, Pairing, Rows
from nighttrain.evaluation.verdict import FORCEABLE, Check, Metrics, Verdict
from nighttrain.spec.model import Evaluate
from nighttrain.tasks.base import finite, measure, take

BASELINE_ERRORS, ANCHOR_ERRORS = 2, 3
SMALLEST_SLICE = 30

_SLICES_FALSE_ALARM = 0.02
_ENOUGH_ROWS = 200


@dataclass(frozen=True)
class Unscorable:
    """A release that cannot answer on these rows."""

    name: str
    why: str


Rival = Answers | Unscorable | None


def judge(settings: Evaluate, rows: Rows, candidate: Answers, baseline: Rival, anchor: Rival, force: bool) -> Verdict:
    """`anchor` is None where the baseline is its own anchor."""
    gate = _Gate(settings, rows, candidate, force)
    metrics = gate.alone()
    baseline_metrics = gate.against_trivial()
    latest = None
    if isinstance(baseline, Answers):
        latest, baseline_metrics = gate.against_baseline(baseline)
    elif baseline:
        gate.add("baseline", False, f"{_capital(baseline.name)} cannot be scored on these rows: {baseline.why}.")
    if isinstance(anchor, Answers):
        latest = gate.against_anchor(anchor)
    elif anchor and isinstance(baseline, Answers):
        gate.notes.append(
            f"{_capital(anchor.name)} was left out, since it cannot be scored on these rows: {anchor.why}."
        )
    order = ["sanity", "baseline", "slice", "anchor", "limit", "trivial"]
    return Verdict(
        metric=gate.metric,
        checks=sorted(gate.checks, key=lambda check: order.index(check.kind)),
        metrics=metrics,
        baseline_metrics=baseline_metrics,
        beats_anchor=latest is None or (latest.gain or 0) > BASELINE_ERRORS * latest.standard_error,
        notes=gate.notes,
    )


@dataclass
class _Gate:
    settings: Evaluate
    rows: Rows
    candidate: Answers
    force: bool
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def metric(self) -> str:
        return self.settings.metric or self.candidate.task.default_metric

    def add(
        self,
        kind: Literal["sanity", "trivial", "limit", "baseline", "anchor", "slice"],
        passed: bool,
        sentence: str,
        comparison: Comparison | None = None,
    ) -> None:
        forced = self.force and kind in FORCEABLE
        status: Literal["passed", "failed", "forced"] = "passed" if passed else "forced" if forced else "failed"
        self.checks.append(Check(kind=kind, status=status, sentence=sentence, comparison=comparison))

    def alone(self) -> Metrics:
        task, seen = self.candidate.task, self.candidate.seen
        unseen = np.ones(len(self.rows.labels), bool) if seen is None else ~seen
        if not unseen.any():
            raise DataError(
                "Every test row also stands among the training rows, so none can tell how good the model is. "
                "Give test data of its own or, if equal rows are different cases, name their id in data.split.key."
            )
        if not unseen.all():
            self.notes.append(f"Left out {counted(int((~unseen).sum()), 'test row')} that the training rows also hold.")
        if unseen.sum() < _ENOUGH_ROWS / 2:
            self.notes.append(
                f"The test set has only {counted(int(unseen.sum()), 'row')}, too few to tell any but a large loss from "
                "noise. More data, or a larger test split, would sharpen the gate."
            )
        truth, outputs = self.rows.truth(task)[unseen], take(self.candidate.outputs, np.flatnonzero(unseen))
        if not finite(outputs):
            self.add(
                "sanity",
                False,
                "Some of its answers are NaN or infinite. Lower train.learning_rate, or check the model.",
            )
        for objection in task.objections(truth, outputs, self.rows.examples):
            self.add("sanity", False, objection)
        metrics = measure(task, truth, outputs)
        for name, limit in self.settings.limits.items():
            value = metrics[name]
            bounds = " and ".join(
                f"{word} {b:g}" for word, b in (("at least", limit.min), ("at most", limit.max)) if b is not None
            )
            low, high = -math.inf if limit.min is None else limit.min, math.inf if limit.max is None else limit.max
            if value is not None and low <= value <= high:
                self.add("limit", True, f"{name} {number(value)} is within its limit of {bounds}.")
            else:
                found = "cannot be computed on the test rows" if value is None else f"is {number(value)}"
                self.add(
                    "limit",
                    False,
                    f"{name} {found}, and evaluate.limits asks for {bounds}. Improve the model, or relax the limit.",
                )
        return metrics

    def against_trivial(self) -> Metrics:
        task = self.candidate.task
        pairing = Pairing(
            self.rows, self.candidate, Answers("the trivial model", task, task.trivial(len(self.rows.labels)), None)
        )
        comparison = pairing.compare(task.default_metric if task.metrics()[self.metric].one_sided else self.metric)
        # A small test set cannot show even a good model to be two standard errors better.
        needed = comparison.standard_error * (BASELINE_ERRORS if comparison.rows >= _ENOUGH_ROWS else 1)
        advice = "Check that the features tell something about the label, and the training settings."
        if comparison.rows < _ENOUGH_ROWS:
            advice = f"So few test rows can show only a large gain: add data, or raise data.split.test. {advice}"
        if comparison.gain is None:
            self.add("trivial", False, _not_computable(comparison), comparison)
        elif comparison.gain > needed:
            self.add("trivial", True, f"{_both(comparison)}, which ignores its inputs.", comparison)
        else:
            self.add(
                "trivial",
                False,
                f"{_both(comparison)}, which ignores its inputs: {_difference(comparison)}, where a gain of more than "
                f"{number(needed, 2)} is needed. {advice}",
                comparison,
            )
        return _their_metrics(pairing)

    def against_baseline(self, baseline: Answers) -> tuple[Comparison, Metrics]:
        pairing = self._pairing(baseline)
        comparison = pairing.compare(self.metric)
        noise = BASELINE_ERRORS * comparison.standard_error
        if self.settings.require == "better" and comparison.gain is not None:
            passed = comparison.gain > noise
            rule = f"evaluate.require: better asks for a gain of more than {number(noise, 2)}"
            ending = "." if passed else ". The release stays until a candidate is clearly better."
            self.add("baseline", passed, f"{_both(comparison)}: {_difference(comparison)}; {rule}{ending}", comparison)
        else:
            self._not_worse("baseline", comparison, BASELINE_ERRORS)
        self._slices(pairing)
        return comparison, _their_metrics(pairing)

    def against_anchor(self, anchor: Answers) -> Comparison:
        comparison = self._pairing(anchor).compare(self.metric)
        self._not_worse("anchor", comparison, ANCHOR_ERRORS)
        return comparison

    def _pairing(self, rival: Answers) -> Pairing:
        pairing = Pairing(self.rows, self.candidate, rival)
        if rival.seen is None:
            self.notes.append(
                f"It cannot be known whether {rival.name} trained on some of the test rows: it was adopted, or the "
                "split key, the time zone or data.prepare has changed. If it did, it looks better than it is."
            )
        elif pairing.seen_by_theirs:
            self.notes.append(f"Left out {counted(pairing.seen_by_theirs, 'test row')} that {rival.name} trained on.")
        return pairing

    def _slices(self, pairing: Pairing) -> None:
        comparisons = [pairing.compare(self.metric, name) for name in self.rows.slices]
        judged = [c for c in comparisons if c.rows >= SMALLEST_SLICE and c.gain is not None]
        errors = max(BASELINE_ERRORS, NormalDist().inv_cdf(1 - _SLICES_FALSE_ALARM / max(len(judged), 1)))
        for comparison in comparisons:
            if comparison in judged:
                self._not_worse("slice", comparison, errors)
            else:
                why = (
                    f"fewer than {SMALLEST_SLICE} rows"
                    if comparison.rows < SMALLEST_SLICE
                    else f"no {self.metric} to compute"
                )
                sentence = f"The slice {comparison.slice} has {why}."
                self.checks.append(Check(kind="slice", status="not judged", sentence=sentence, comparison=comparison))

    def _not_worse(self, kind: Literal["baseline", "anchor", "slice"], comparison: Comparison, errors: float) -> None:
        if comparison.gain is None:
            self.add(kind, False, _not_computable(comparison), comparison)
            return
        allowed = max(errors * comparison.standard_error, self.settings.tolerance)
        passed = -comparison.gain <= allowed
        if passed:
            ending = (
                f"The smallest loss that would have been detected is {number(allowed, 2)}."
                if allowed
                else "Any loss would have shown."
            )
        else:
            ending = f"The limit is a loss of {number(allowed, 2)}."
        self.add(kind, passed, f"{_both(comparison)}: {_difference(comparison)}. {ending}", comparison)


def number(value: float | None, digits: int = 4) -> str:
    """With so many significant digits, and no exponent."""
    if value is None:
        return "unknown"
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 12)}f}"


def _both(comparison: Comparison) -> str:
    where = f"In the slice {comparison.slice}, " if comparison.slice else ""
    return (
        f"{where}{comparison.metric} {number(comparison.ours)} against {number(comparison.theirs)} for "
        f"{comparison.against}"
    )


def _difference(comparison: Comparison) -> str:
    gain, margin = comparison.gain or 0, 1.96 * comparison.standard_error
    size = f"a {'gain' if gain > 0 else 'loss'} of {number(abs(gain), 2)}" if gain else "no difference"
    interval = f"95% interval {number(abs(gain) - margin, 2)} to {number(abs(gain) + margin, 2)}"
    return f"{size} on {counted(comparison.rows, 'row')} ({interval})"


def _not_computable(comparison: Comparison) -> str:
    where = f" in the slice {comparison.slice}" if comparison.slice else ""
    whose = comparison.against if comparison.ours is not None else "the candidate"
    return (
        f"{comparison.metric} cannot be computed for {whose}{where}, "
        f"on the {counted(comparison.rows, 'test row')} that it can be compared on. "
        "Use a larger test set, or another evaluate.metric."
    )


def _their_metrics(pairing: Pairing) -> Metrics:
    return measure(pairing.task, pairing.truth[pairing.fair], take(pairing.outputs[1], np.flatnonzero(pairing.fair)))


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
