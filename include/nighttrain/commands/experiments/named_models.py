"""Describing releases and experiments in the same terms, for `compare` and `predict`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from nighttrain.commands.experiments import Experiment, experiments, find_experiment
from nighttrain.errors import SpecError, quote
from nighttrain.evaluation.test_set import Runner
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, Preparation
from nighttrain.pipeline.outcome import outcome_of
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import Runtime, release_runner
from nighttrain.spec.section import dotted
from nighttrain.stages.base.provenance import code_used, settings_used
from nighttrain.store import Store, open_artifact
from nighttrain.store.artifacts import DamagedArtifact
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.tuning import RESULT, Tuning
from nighttrain.user_code.sources import NOTEBOOK_PACKAGE

_WITHOUT_EFFECT_ON_A_MODEL = ("schedule", "push", "report", "airflow", "cloud", "monitor", "score")


@dataclass(frozen=True)
class NamedModel:
    """A release or an experiment, with what it takes to run its model and to describe it."""

    name: str
    version: int | None
    outcome: str
    data_date: date
    model: ModelSummary
    folder: Path
    runner: Callable[[Runtime], Runner]
    has_runnable_file: bool
    trained_on: ExamplesSummary | None
    examples_key: str | None
    """The key in the store of the rows of the model's run. They may have been pruned."""
    preparation: Preparation | None
    settings: dict[str, Any]
    """The dotted keys of the spec as the run had them, and a checksum of each of the user's modules."""

    @property
    def title(self) -> str:
        return f"release {self.version}" if self.version else self.name

    def examples(self, store: Store) -> ExamplesArtifact | None:
        with suppress(DamagedArtifact):
            return open_artifact(store, self.examples_key, ExamplesSummary) if self.examples_key else None
        return None


def find_model(store: Store, version: int | None, experiment: str | None) -> NamedModel:
    """Return the experiment or the release that is named. The default is the current release."""
    if experiment is None:
        return _of_release(History.read(store).find(version))
    if version is not None:
        raise SpecError("Give --version or --experiment, not both.")
    return _of_experiment(find_experiment(experiments(store), experiment))


def find_models(store: Store, names: Sequence[str | int]) -> list[NamedModel]:
    """Return the release for each number, and the experiment for each other name."""
    if not names:
        raise SpecError("Name the experiments, or the numbers of the releases, to compare.")
    history, known = History.read(store), experiments(store)
    return [
        _of_release(history.find(int(name))) if name.isdecimal() else _of_experiment(find_experiment(known, name))
        for name in dict.fromkeys(map(str, names))
    ]


def _of_release(release: Release) -> NamedModel:
    manifest, lineage = release.manifest, release.manifest.lineage
    return NamedModel(
        name=str(release.version),
        version=release.version,
        outcome="withdrawn" if release.withdrawn else "pushed",
        data_date=manifest.data_date,
        model=manifest.model,
        folder=release.folder,
        runner=partial(release_runner, release),
        has_runnable_file=not manifest.export.flex_ops,
        trained_on=release.examples,
        examples_key=lineage.artifacts.get("ingest"),
        preparation=manifest.preparation,
        settings=_settings(lineage.spec, lineage.tuned, lineage.code),
    )


def _of_experiment(experiment: Experiment) -> NamedModel:
    record, export = experiment.record, experiment.export
    by_stage = {record.stage(name): stage.provenance for name, stage in record.stages.items() if stage.provenance}
    tune = record.results.get("tune")
    best = Tuning.read(experiment.store, f"{tune.key}/{RESULT}").best if tune else None
    tuned = {key: value for key, value in best.settings.items() if key not in record.overrides} if best else {}
    return NamedModel(
        name=experiment.name,
        version=None,
        outcome=outcome_of(record) if record.reported else "unfinished",
        data_date=experiment.data_date,
        model=experiment.model.summary,
        folder=experiment.model.folder,
        runner=experiment.runner,
        has_runnable_file=export is not None and not export.summary.flex_ops,
        trained_on=experiment.examples.summary,
        examples_key=experiment.examples.key,
        preparation=experiment.examples.summary.preparation,
        settings=_settings(settings_used(by_stage), tuned, code_used(by_stage)),
    )


def _settings(spec: dict[str, Any], tuned: dict[str, Any], code: list[tuple[str, str]]) -> dict[str, Any]:
    sections = {name: section for name, section in spec.items() if name not in _WITHOUT_EFFECT_ON_A_MODEL}
    settings = dotted(sections) | tuned
    # The name of a notebook's function already ends in a digest of its code.
    saved = [value for value in settings.values() if str(value).startswith(f"{NOTEBOOK_PACKAGE}.")]
    unlisted = {"__init__.py", *(f"{name.partition(':')[0].partition('.')[2]}.py" for name in saved)} if saved else ()
    return settings | {f"code of {file}": checksum[:8] for file, checksum in code if file not in unlisted}


def why_unfit(named: NamedModel, examples: ExamplesSummary) -> str | None:
    """Say why the model cannot be scored on these rows, or return None if it can."""
    signature = named.model.signature
    if mismatches := signature.mismatches(examples.columns):
        return mismatches[0]
    then, now = named.preparation, examples.preparation
    if (then and then.code) == (now and now.code):
        return None
    derived = {name for preparation in (then, now) if preparation for name in preparation.derived}
    for name in (*(column.name for column in signature.columns), signature.label):
        if name in derived:
            return f"it needs {quote(name)} from another data.prepare"
    return None
