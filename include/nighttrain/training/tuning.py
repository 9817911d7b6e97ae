"""Hyperparameter search. All state is in the store, so trials can run anywhere, in any order, and be retried.

tuning/<the ranges and the model>/<the training and validation rows>/asked-003.json, told-003.json, result.json
"""

import math
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any

from pydantic_core import to_jsonable_python

from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.spec import Spec
from nighttrain.spec.sections.tune import Range, Tune
from nighttrain.store import Document, Store, fingerprint
from nighttrain.user_code import code_digest, training_functions

TUNING, RESULT = "tuning", "result.json"
_RANDOM_TRIALS, _DRAWS = 4, 100
_NEWER_KEYS = ("train.label_scale", "train.class_weights", "model.weights")
"""These count only when they are set, so that the studies from before them keep their fingerprint."""


class Trial(Document):
    number: int
    settings: dict[str, Any]
    """These are overrides of the spec. The first trial has none."""
    loss: float | None = None
    """This is the lowest validation loss, or None if training diverged."""

    @property
    def described(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.settings.items()) or "the spec's own settings"


class Tuning(Document):
    data_date: date
    trials: list[Trial]

    @property
    def best(self) -> Trial | None:
        return min((trial for trial in self.trials if trial.loss is not None), key=lambda t: t.loss or 0, default=None)


@dataclass(frozen=True)
class Study:
    store: Store
    key: str
    settings: Tune
    seed: int

    @classmethod
    def of(cls, spec: Spec, examples: ExamplesArtifact) -> "Study":
        tune = spec.train.tune
        assert tune
        unsearched = {"train": {"vertex", "tune", "seed", "calibrate"}, "model": set[str]()}
        unset = [key for key in _NEWER_KEYS if attrgetter(key)(spec) is None]
        for key in (*tune.ranges, *unset):
            section, _, name = key.partition(".")
            unsearched[section].add(name)
        searched = fingerprint(
            [spec.task, examples.summary.columns.label.name, tune.ranges, tune.trials],
            [
                spec.model_dump(include=set(unsearched), exclude=unsearched),
                code_digest(spec.file, training_functions(spec)),
            ],
        )
        rows = examples.digest("train/", "validation/")
        return cls(examples.store, f"{TUNING}/{searched}/{rows}", tune, spec.train.seed)

    def in_force(self, day: date) -> str | None:
        """Return the key of a finished study that can be reused: the newest recent one, or else this one itself."""
        family = self.key.rpartition("/")[0]
        keys = [f"{family}/{name}" for name in self.store.children(family)]
        results = {key: Tuning.find(self.store, f"{key}/{RESULT}") for key in keys}
        ages = {key: (day - result.data_date).days for key, result in results.items() if result}
        recent = [key for key, age in ages.items() if 0 <= age < self.settings.every_days]
        return min(recent, key=ages.__getitem__, default=self.key if self.key in ages else None)

    def told(self, number: int) -> Trial | None:
        return Trial.find(self.store, f"{self.key}/told-{number:03d}.json")

    def ask(self, number: int) -> Trial:
        """Return a trial's hyperparameters. They are the same on every call, so an interrupted trial can resume."""
        key = f"{self.key}/asked-{number:03d}.json"
        if self.store.read(key) is None:
            self.store.create(key, Trial(number=number, settings=self._suggest(number) if number else {}).to_bytes())
        return Trial.read(self.store, key)

    def tell(self, trial: Trial) -> None:
        self.store.create(f"{self.key}/told-{trial.number:03d}.json", trial.to_bytes())

    def _suggest(self, number: int) -> dict[str, Any]:
        """Ask Optuna's TPE sampler for hyperparameters, given the finished trials. Choices are passed by index."""
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        ranges = self.settings.ranges
        choices = {key: to_jsonable_python(values) for key, values in ranges.items() if not isinstance(values, Range)}
        space: dict[str, Any] = {
            key: CategoricalDistribution(range(len(values)))
            if key in choices
            else FloatDistribution(values.min, values.max, log=key.endswith("rate"))
            for key, values in ranges.items()
        }
        sampler = optuna.samplers.TPESampler(seed=(self.seed * 1009 + number) % 2**32, n_startup_trials=_RANDOM_TRIALS)
        study = optuna.create_study(sampler=sampler)
        for trial in filter(None, map(self.told, range(1, self.settings.count))):
            params = {
                key: choices[key].index(value) if key in choices else value for key, value in trial.settings.items()
            }
            loss = math.inf if trial.loss is None else trial.loss
            study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=loss))
        taken = [
            Trial.read(self.store, f"{self.key}/{name}").settings
            for name in self.store.children(self.key)
            if name.startswith("asked-")
        ]
        for _ in range(_DRAWS):
            settings = {
                key: choices[key][value] if key in choices else _round_within(value, ranges[key])
                for key, value in study.ask(space).params.items()
            }
            if settings not in taken:
                break
            study.sampler = optuna.samplers.RandomSampler(seed=number * _DRAWS + len(study.trials))
        return settings


def _round_within(value: float, bounds: Range) -> float:
    """Round to three significant digits, without leaving the range."""
    return min(max(float(f"{value:.3g}"), bounds.min), bounds.max)
