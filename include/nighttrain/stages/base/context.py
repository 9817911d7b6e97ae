"""What a stage is given: the spec, the baseline, and the results of the stages before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TypeVar

from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.lite.variants import export_settings
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.stages.base.result import StageRecord, StageResult
from nighttrain.stages.base.run_info import RunInfo
from nighttrain.stages.base.stage import Stage
from nighttrain.store import Artifact, Document, Store, open_artifact
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.vertex.jobs import Job

D = TypeVar("D", bound=Document)
R = TypeVar("R", bound=StageResult)


@dataclass(frozen=True)
class StageContext:
    stage: Stage
    spec: Spec
    store: Store
    run: RunInfo
    earlier: Mapping[Stage, StageRecord]
    """The stages that this one follows, in order. All of them have passed."""
    awaited: Job | None = None
    """The job that this stage has been waiting for, if it has raised `WaitForJob` before."""

    @property
    def data_date(self) -> date:
        assert self.run.data_date
        return self.run.data_date

    @property
    def force(self) -> bool:
        return self.run.forced_by is not None

    @cached_property
    def history(self) -> History:
        return History.read(self.store, self.run.set_aside)

    @cached_property
    def baseline(self) -> Release | None:
        return self.history.releases[self.run.baseline.version - 1] if self.run.baseline else None

    @cached_property
    def examples(self) -> ExamplesArtifact:
        return self.artifact("ingest", ExamplesSummary)

    @cached_property
    def model(self) -> TrainedModel:
        return self.artifact("train", ModelSummary)

    @cached_property
    def results(self) -> dict[str, StageResult]:
        """The result of each earlier stage, by its name."""
        return {stage.name: record.result for stage, record in self.earlier.items()}

    def result_of(self, stage: str, result_type: type[R]) -> R:
        result = self.results[stage]
        assert isinstance(result, result_type)
        return result

    def artifact(self, stage: str, summary: type[D]) -> Artifact[D]:
        """Open the artifact that an earlier stage made."""
        return open_artifact(self.store, self.results[stage].key or "", summary)

    @cached_property
    def identical_release(self) -> Release | None:
        """The current release, if the candidate is the same model with the same export settings."""
        current, model = self.history.current, self.model.summary
        if current is None or current.set_aside or not current.is_of(model, export_settings(self.spec, model)):
            return None
        current.verify()  # Otherwise the run would report that a damaged release is as it should be.
        return current

    def reject(self, result: R) -> R:
        """Return the result as a rejection. If that model is already released, nothing changes and the run warns."""
        release = self.identical_release
        if release is None:
            return result.ending("rejected", result.reasons)
        warnings = [*result.warnings, *(f"It would not pass tonight: {reason}" for reason in result.reasons)]
        reason = f"The same model is already the current release, {release.version}."
        return result.model_copy(update={"warnings": warnings}).ending("unchanged", [reason], release)
