"""Finding experiments, and running their models. An experiment is a run that has a name and makes no release."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import TypeVar, get_args

from nighttrain.errors import SpecError, listing, quote, suggestion
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import MAIN_FILE, Exported
from nighttrain.pipeline.outcome import outcome_of, result_of
from nighttrain.pipeline.record import RunRecord, all_records
from nighttrain.prediction.handles import Model
from nighttrain.releases.scoring import Runtime
from nighttrain.spec import Spec
from nighttrain.store import Artifact, Document, Store, open_artifact
from nighttrain.store.artifacts import DamagedArtifact
from nighttrain.store.run_keys import EXPERIMENTS
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.signature import ModelSummary, TrainedModel

D = TypeVar("D", bound=Document)


@dataclass(frozen=True)
class Experiment:
    name: str
    store: Store
    record: RunRecord

    @cached_property
    def model(self) -> TrainedModel:
        return self._artifact("train", ModelSummary)

    @cached_property
    def examples(self) -> ExamplesArtifact:
        return self._artifact("ingest", ExamplesSummary)

    @cached_property
    def export(self) -> Artifact[Exported] | None:
        """The TFLite files, or None if the experiment ended before export or no file passed."""
        files = self._artifact("export", Exported) if self._key_of("export") else None
        return files if files and files.summary.chosen else None

    @property
    def data_date(self) -> date:
        assert self.record.data_date, "An experiment that has a model has a date."
        return self.record.data_date

    def runner(self, runtime: Runtime) -> Runner:
        if runtime == "savedmodel":
            return SavedModel(self.model.folder / SAVED_MODEL)
        if self.export is None:
            raise SpecError(
                f"The experiment {quote(self.name)} has no TFLite file, because its outcome was "
                f"{outcome_of(self.record)} before one had passed. Use the runtime savedmodel."
            )
        return file_runner(self.export.folder / MAIN_FILE, self.model.summary.signature, self.export.summary.portable)

    def as_model(self, spec: Spec) -> Model:
        scores = result_of(self.record, self.store).metrics
        return Model(
            None,
            self.data_date,
            scores.tflite or scores.candidate or {},
            self.export.folder / MAIN_FILE if self.export else None,
            spec,
            self.model.summary.signature,
            self.examples.summary,
            {runtime: partial(self._run, runtime) for runtime in get_args(Runtime)},
        )

    def _run(self, runtime: Runtime, feed: Feed) -> Outputs:
        return self.runner(runtime)(feed)

    def _key_of(self, stage: str) -> str | None:
        result = self.record.results.get(stage)
        return result.key if result else None

    def _artifact(self, stage: str, summary: type[D]) -> Artifact[D]:
        try:
            return open_artifact(self.store, self._key_of(stage) or "", summary)
        except DamagedArtifact:
            raise SpecError(
                f"The files of the experiment {quote(self.name)} have been pruned, or are damaged. Run it again. Its "
                f"report and its settings are still in {self.store.uri(self.record.key)}."
            ) from None


def experiments(store: Store) -> dict[str, Experiment]:
    """Return the experiments by name. If a name was used more than once, the latest run counts."""
    records = all_records(store, EXPERIMENTS)
    return {record.experiment: Experiment(record.experiment, store, record) for record in records if record.experiment}


def find_experiment(known: dict[str, Experiment], name: str) -> Experiment:
    """Return the experiment of that name, or raise if there is none or it has no model."""
    if name not in known:
        others = f"The experiments are {listing(known, 30)}." if known else "Make one with `nighttrain try`."
        raise SpecError(f"The store has no experiment named {quote(name)}.{suggestion(name, known)} {others}")
    experiment = known[name]
    trained = experiment.record.results.get("train")
    if trained and trained.key:
        return experiment
    if not experiment.record.reported:
        raise SpecError(f"The experiment {quote(name)} has no model yet. It is still running, or it was killed.")
    result = result_of(experiment.record, experiment.store)
    raise SpecError(
        f"The experiment {quote(name)} has no model. Its outcome was {result.outcome}. {' '.join(result.reasons)}"
    )
