"""Describing releases and experiments in the same terms, so that they can be compared."""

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
from nighttrain.stages.registry import find_stage
from nighttrain.store import Store, open_artifact
from nighttrain.store.artifacts import DamagedArtifact
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.tuning import RESULT, Tuning

_WITHOUT_EFFECT_ON_A_MODEL = ("schedule", "push", "report", "airflow", "cloud", "monitor", "score")


@dataclass(frozen=True)
class Entrant:
    """One of the models of a comparison."""

    name: str
    version: int | None
    outcome: str
    data_date: date
    model: ModelSummary
    folder: Path
    runner: Callable[[Runtime], Runner]
    has_runnable_file: bool
    examples: ExamplesArtifact | None
    """The rows of the run that trained the model, unless they have been pruned."""
    preparation: Preparation | None
    settings: dict[str, Any]
    """The dotted keys of the spec as the run had them, and a checksum of each of the user's modules."""

    @property
    def title(self) -> str:
        return f"release {self.version}" if self.version else self.name


def find_entrants(store: Store, names: Sequence[str | int]) -> list[Entrant]:
    """Return the release for each number, and the experiment for each other name."""
    if not names:
        raise SpecError("Name the experiments, or the numbers of the releases, to compare.")
    history, known = History.read(store), experiments(store)
    return [
        _of_release(history.find(int(name))) if name.isdecimal() else _of_experiment(find_experiment(known, name))
        for name in dict.fromkeys(map(str, names))
    ]


def _of_release(release: Release) -> Entrant:
    manifest, examples = release.manifest, None
    lineage = manifest.lineage
    if key := lineage.artifacts.get("ingest"):
        with suppress(DamagedArtifact):
            examples = open_artifact(release.store, key, ExamplesSummary)
    return Entrant(
        name=str(release.version),
        version=release.version,
        outcome="withdrawn" if release.withdrawn else "pushed",
        data_date=manifest.data_date,
        model=manifest.model,
        folder=release.folder,
        runner=partial(release_runner, release),
        has_runnable_file=not manifest.export.flex_ops,
        examples=examples,
        preparation=manifest.preparation,
        settings=_settings(lineage.spec, lineage.tuned, lineage.code),
    )


def _of_experiment(experiment: Experiment) -> Entrant:
    record, export = experiment.record, experiment.export
    by_stage = {record.stage(name): stage.provenance for name, stage in record.stages.items() if stage.provenance}
    tune = record.results.get("tune")
    best = Tuning.read(experiment.store, f"{tune.key}/{RESULT}").best if tune else None
    tuned = {key: value for key, value in best.settings.items() if key not in record.overrides} if best else {}
    return Entrant(
        name=experiment.name,
        version=None,
        outcome=outcome_of(record) if record.reported else "unfinished",
        data_date=experiment.data_date,
        model=experiment.model.summary,
        folder=experiment.model.folder,
        runner=experiment.runner,
        has_runnable_file=export is not None and not export.summary.flex_ops,
        examples=experiment.examples,
        preparation=experiment.examples.summary.preparation,
        settings=_settings(settings_used(by_stage), tuned, code_used(by_stage)),
    )


def _settings(spec: dict[str, Any], tuned: dict[str, Any], code: list[tuple[str, str]]) -> dict[str, Any]:
    sections = {name: section for name, section in spec.items() if name not in _WITHOUT_EFFECT_ON_A_MODEL}
    return dotted(sections) | tuned | {f"code of {file}": checksum[:8] for file, checksum in code}


def why_unfit(entrant: Entrant, examples: ExamplesSummary) -> str | None:
    """Say why the model cannot be scored on these rows, or return None if it can."""
    signature = entrant.model.signature
    if mismatches := signature.mismatches(examples.columns):
        return mismatches[0]
    then, now = entrant.preparation, examples.preparation
    if (then and then.code) == (now and now.code):
        return None
    derived = {name for preparation in (then, now) if preparation for name in preparation.derived}
    for name in (*(column.name for column in signature.columns), signature.label):
        if name in derived:
            return f"it needs {quote(name)} from another data.prepare"
    return None
