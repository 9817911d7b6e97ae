"""What a step of a run has to hand: the spec, the baseline, and what the earlier steps gave."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.pipeline.record import RunRecord, Step, reference
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages.evaluate import judged_on
from nighttrain.stages.export import export_settings
from nighttrain.store import Artifact, Document, Store, open_artifact
from nighttrain.store.documents import Damaged
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.training.tuning import RESULT, Tuning
from nighttrain.vertex.jobs import Job

D = TypeVar("D", bound=Document)


@dataclass(frozen=True)
class Context:
    spec: Spec
    store: Store
    record: RunRecord
    awaited: Job | None = None
    """The job for which this stage has been waiting."""

    @property
    def data_date(self) -> date:
        assert self.record.data_date
        return self.record.data_date

    @property
    def force(self) -> bool:
        return self.record.forced_by is not None

    @cached_property
    def history(self) -> History:
        return History.read(self.store, self.record.set_aside)

    @cached_property
    def baseline(self) -> Release | None:
        return self.history.releases[self.record.baseline.version - 1] if self.record.baseline else None

    @cached_property
    def examples(self) -> ExamplesArtifact:
        return self.artifact("ingest", ExamplesSummary)

    @cached_property
    def model(self) -> TrainedModel:
        return self.artifact("train", ModelSummary)

    @property
    def tuned(self) -> dict[str, Any]:
        """The settings that tuning chose, but for those that this very run was given."""
        step = self.record.steps.get("tune")
        best = Tuning.read(self.store, f"{step.key}/{RESULT}").best if step else None
        return {
            key: value for key, value in (best.settings if best else {}).items() if key not in self.record.overrides
        }

    def artifact(self, stage: str, summary: type[D]) -> Artifact[D]:
        return open_artifact(self.store, self.record.steps[stage].key or "", summary)

    @cached_property
    def twin(self) -> Release | None:
        """The current release, if the candidate is that very model."""
        current, model = self.history.current, self.model.summary
        if current is None or current.set_aside or not current.is_of(model, export_settings(self.spec, model)):
            return None
        current.verify()  # Otherwise the run would report that a damaged release is as it should be.
        return current

    def as_released(self, stage: str, summary: type[D]) -> Artifact[D] | None:
        """What was found of the twin stands, as long as the test rows and the gate are the same."""
        if self.twin:
            keys = self.twin.manifest.lineage.artifacts
            with suppress(Damaged):
                then = open_artifact(self.store, keys["evaluate"], Evaluation).summary.judged_on
                if then == judged_on(self.spec, self.examples, self.force):
                    return open_artifact(self.store, keys[stage], summary)
        return None

    def refusal(self, step: Step) -> Step:
        """A no to the model that is already released changes nothing, but is worth a warning."""
        if self.twin is None:
            return step.model_copy(update={"outcome": "rejected"})
        reasons = [f"This very model is already the current release, {self.twin.version}."]
        warnings = [*step.warnings, *(f"It would not pass tonight: {reason}" for reason in step.reasons)]
        ending = {"outcome": "unchanged", "reasons": reasons, "warnings": warnings, "release": reference(self.twin)}
        return step.model_copy(update=ending)
