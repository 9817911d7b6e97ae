"""How often the gate is right about really trained models: ten seeds on each of two tables of 100,000 rows.

Each model is released by a real run, and its TFLite file answers on fresh rows. Those are cut into test sets of the
size that the run has, and every ordered pair of seeds goes through the gate on each. A worse candidate is a trained
model with noise added to its answers: just enough that, over all fresh rows, it loses 1 point or 5% of RMSE.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, logit

from benchmarks.harness import scratch, show
from nighttrain import Pipeline
from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.gate import judge
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.regression.task import Regression

SEEDS, ROWS, TEST_ROWS, TEST_SETS = 10, 100_000, 10_000, 10


def table(task: str, rows: int, seed: int) -> pd.DataFrame:
    """Eight numbers and two categories, with interactions and a step. The relation is the same for every seed."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(12345)
    numbers, shop, plan = random.normal(size=(rows, 8)), random.integers(0, 40, rows), random.integers(0, 4, rows)
    signal = numbers @ fixed.normal(0, 0.6, 8) + numbers[:, 0] * numbers[:, 1] + np.sin(2 * numbers[:, 2])
    signal += fixed.normal(0, 0.6, 40)[shop] + (plan == 1) * numbers[:, 3] + (numbers[:, 4] > 1)
    frame = pd.DataFrame(numbers.round(4)).add_prefix("x")
    frame = frame.assign(shop=[f"shop {n}" for n in shop], plan=[f"plan {n}" for n in plan])
    if task == "regression":
        return frame.assign(label=(20 + 4 * signal + random.normal(0, 2, rows)).round(3))
    return frame.assign(label=np.where(random.random(rows) < expit(2 * signal), "yes", "no"))


@dataclass
class Trial:
    """An answer is a predicted number, or the logit of "yes"."""

    task: Classification | Regression
    labels: pa.Array

    @property
    def metric(self):
        return scoring_of(self.task).metrics()[scoring_of(self.task).default_metric]

    def outputs(self, answers: np.ndarray) -> dict[str, np.ndarray]:
        if isinstance(self.task, Regression):
            return {"prediction": answers}
        return {"probabilities": np.stack([expit(-answers), expit(answers)], axis=1)}

    def score(self, answers: np.ndarray, rows: slice = slice(None)) -> float:
        return self.metric.value(scoring_of(self.task).truth(self.labels[rows]), self.outputs(answers[rows]))

    def made_worse(self, answers: np.ndarray, seed: int) -> np.ndarray:
        own, noise = self.score(answers), np.random.default_rng(seed).normal(size=len(answers))
        loss = 0.05 * own if isinstance(self.task, Regression) else 0.01
        low, high = 0.0, float(answers.std())
        for _ in range(30):
            middle = (low + high) / 2
            too_little = self.metric.gain(own, over=self.score(answers + middle * noise)) < loss
            low, high = (middle, high) if too_little else (low, middle)
        return answers + low * noise

    def passes(self, candidate: np.ndarray, baseline: np.ndarray, rows: slice, settings: Evaluate) -> bool:
        unseen = np.zeros(TEST_ROWS, bool)
        models = [
            Predictions("", scoring_of(self.task), self.outputs(answers[rows]), unseen)
            for answers in (candidate, baseline)
        ]
        return judge(settings, LabelledRows(self.labels[rows], np.arange(TEST_ROWS)), *models, None, force=False).passed


def trained_answers(folder: Path, task: str, fresh: pd.DataFrame) -> Iterator[np.ndarray]:
    table(task, ROWS, seed=0).to_csv(source := folder / f"{task}.csv", index=False)
    for seed in range(SEEDS):
        spec = {"name": f"{task}_{seed}", "task": task, "data": {"source": str(source), "label": "label"}}
        pipeline = Pipeline(spec | {"train": {"seed": seed}}, store=folder / "store")
        pipeline.run()
        found = pipeline.release().predict(fresh)
        if task == "regression":
            yield found["prediction"].to_numpy()
        else:
            confidence = logit(found["probability"].to_numpy().clip(max=1 - 1e-7))
            yield np.where(found["prediction"] == "yes", confidence, -confidence)


def measurements(folder: Path, task: Classification | Regression) -> Iterator[tuple[str, ...]]:
    fresh = table(task.kind, TEST_SETS * TEST_ROWS, seed=1)
    trial = Trial(task, pa.array(fresh["label"].tolist()))
    models = list(trained_answers(folder, task.kind, fresh))
    worse = [trial.made_worse(answers, seed) for seed, answers in enumerate(models)]
    scores = [trial.score(answers) for answers in models]
    name = f"{scoring_of(task).default_metric} {min(scores):.4f} to {max(scores):.4f}"

    for rule, settings in (("the default", Evaluate()), ("tolerance: 0", Evaluate(tolerance=0))):
        equal, against_luckiest, rejected = [], [], []
        for first in range(0, len(fresh), TEST_ROWS):
            rows = slice(first, first + TEST_ROWS)
            luckiest = np.argmax([trial.metric.gain(trial.score(answers, rows), over=0) for answers in models])
            for ours, theirs in permutations(range(SEEDS), 2):
                equal.append(trial.passes(models[ours], models[theirs], rows, settings))
                rejected.append(not trial.passes(worse[ours], models[theirs], rows, settings))
                if theirs == luckiest:
                    against_luckiest.append(equal[-1])
        yield name, rule, *(f"{np.mean(found):.1%}" for found in (equal, against_luckiest, rejected))


if __name__ == "__main__":
    tasks = Classification(classes=("no", "yes"), counts=(1, 1), positive=1), Regression(mean=20, deviation=10)
    with scratch() as folder:
        header = ["the seeds score", "rule", "equal ones pass", "against the luckiest", "worse ones are rejected"]
        show(header, (row for task in tasks for row in measurements(folder, task)))
