"""Simulated models of a known accuracy, put through the real gate. The benchmark runs the same at a larger size."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.gate import judge
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.tasks.classification.scoring import ClassificationScoring
from nighttrain.tasks.classification.task import Classification

TASK = Classification(classes=("no", "yes"), counts=(1, 1), positive=1)
ACCURACY, DISAGREEMENT = 0.85, 0.05


class AccuracyOnly(ClassificationScoring):
    """The other six metrics decide nothing here, and would take most of the time."""

    def metrics(self):
        return {"accuracy": super().metrics()["accuracy"]}


@dataclass
class World:
    """Test rows. Models differ only on the hard ones, which each gets right by the toss of its own coin."""

    size: int
    random: np.random.Generator
    slices: int = 0

    def __post_init__(self):
        self.truth = self.random.integers(0, 2, self.size)
        self.difficulty = self.random.random(self.size)
        masks = {f"part {k}": np.arange(self.size) % self.slices == k for k in range(self.slices)}
        self.rows = LabelledRows(pa.array(TASK.classes).take(self.truth), np.arange(self.size), masks)

    def model(self, gain=0.0, right=None):
        """Its true accuracy is ACCURACY + gain, and it disagrees with one of no gain on DISAGREEMENT of the rows."""
        hard = 2 * DISAGREEMENT
        if right is None:
            coin = self.random.random(self.size) < 0.5 + gain / hard
            right = np.where(self.difficulty < hard, coin, self.difficulty < ACCURACY + hard / 2)
        said = np.where(right, self.truth, 1 - self.truth)
        return Predictions("a model", AccuracyOnly(TASK), {"probabilities": np.eye(2)[said]}, np.zeros(self.size, bool))

    def right(self, model):
        return model.outputs["probabilities"].argmax(1) == self.truth

    def judge(self, candidate, baseline, anchor=None):
        return judge(Evaluate(), self.rows, candidate, baseline, None if anchor is baseline else anchor, force=False)


def share_that_passes(random, trials, size, gain, slices=0):
    worlds = (World(size, random, slices) for _ in range(trials))
    return np.mean([world.judge(world.model(gain), world.model()).passed for world in worlds])


def share_of_bad_slices_caught(random, trials):
    """One of 50 slices of 500 rows has lost 15 points."""
    caught = 0
    for _ in range(trials):
        world = World(25_000, random, slices=50)
        spoiled = world.rows.slices["part 7"] & (random.random(world.size) < 0.15 / ACCURACY)
        verdict = world.judge(world.model(right=world.right(world.model()) & ~spoiled), world.model())
        caught += any(c.status == "failed" and c.comparison.slice == "part 7" for c in verdict.checks)
    return caught / trials


def a_year(random, step, nights=365):
    """Each night's candidate is truly `step` from the release, on the same rows. The share passed, and the loss."""
    world = World(10_000, random)
    baseline = anchor = world.model()
    gain, passed = 0.0, 0
    for _ in range(nights):
        candidate = world.model(gain + step)
        verdict = world.judge(candidate, baseline, anchor)
        if verdict.passed:
            baseline, gain, passed = candidate, gain + step, passed + 1
            anchor = candidate if verdict.beats_anchor else anchor
    return passed / nights, -gain
