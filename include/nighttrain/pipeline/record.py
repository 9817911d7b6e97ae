"""A run's record: what was asked, and what each stage returned. Nothing else passes between the stages.

    runs/RUN/run.json                     the run, and the stages that follow one another
    runs/RUN/beside/NAME-TOKEN.json       a side stage

Each file has one writer at a time. That is why a side stage, which runs while others do, has a file of its own.
"""

import logging
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator
from pydantic_core import to_json

from nighttrain.stages.base.result import StageRecord, StageResult
from nighttrain.stages.base.run_info import RunInfo
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.registry import STAGES, find_stage, own_step
from nighttrain.store import Document, Store, fingerprint
from nighttrain.store.documents import Damaged
from nighttrain.store.run_keys import RECORD, RUNS, TRIALS

log = logging.getLogger(__name__)


class _StageRecords(Document):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    stages: dict[str, StageRecord] = Field(default={}, alias="steps")

    @field_validator("stages", mode="before")
    @classmethod
    def _with_typed_results(cls, stages: dict[str, Any]) -> dict[str, Any]:
        return {
            name: StageRecord.from_stored(stage, cls._stored_stage(name).result_type)
            if isinstance(stage, dict)
            else stage
            for name, stage in dict(stages).items()
        }

    @classmethod
    def _stored_stage(cls, name: str) -> Stage:
        return find_stage(name)

    def to_short_bytes(self) -> bytes:
        """Leave out white space, the stages' default values, and each stage's copy of the spec."""
        stages = {
            name: stage.model_dump(mode="json", exclude={"provenance"}, exclude_defaults=True)
            for name, stage in self.stages.items()
        }
        return to_json(self.model_dump(mode="json") | {"steps": stages})


class RunRecord(_StageRecords, RunInfo):
    order: list[str] = [stage.name for stage in STAGES if stage.when is None]
    """The names of the pipeline's stages, as the spec had them when a stage last began."""
    side_stages: list[str] = []
    """Those among them that run beside the others. A user's step may have the name of such a stage."""
    reported: bool = False
    ended_by: str | None = None
    """The name of the person who marked the run as failed in Airflow."""
    built_ahead: dict[str, float] = {}
    """The keys of the artifacts that wait for a later stage of this run, with the seconds that each took to build."""
    updated: datetime | None = None
    """When a stage last began or ended. That can be long after the start, if a task was cleared in Airflow."""

    @classmethod
    def _stored_stage(cls, name: str) -> Stage:
        """The run's own file holds no side stage, so there such a name is that of a user's step."""
        return own_step(name) if find_stage(name).beside else find_stage(name)

    def stage(self, name: str) -> Stage:
        return find_stage(name) if name in self.side_stages else self._stored_stage(name)

    @property
    def results(self) -> dict[str, StageResult]:
        return {name: stage.result for name, stage in self.stages.items()}

    @property
    def last_active(self) -> datetime:
        return self.updated or self.started

    def predecessors(self, name: str) -> list[str]:
        """Return the stages that must have passed before this one can run."""
        before = [] if self.stage(name).last else self.order[: self.order.index(name)]
        return [earlier for earlier in before if earlier not in self.side_stages]

    def earlier_stages(self, name: str) -> dict[Stage, StageRecord]:
        """Return the stages whose results this one can read. A last stage gets those that have passed."""
        passed = [other for other, stage in self.stages.items() if stage.passed and other not in self.side_stages]
        names = passed if self.stage(name).last else self.predecessors(name)
        return {self.stage(other): self.stages[other] for other in names}

    def job_owners(self, store: Store) -> list[str]:
        """Return the keys under which the run and each of its trials note their Vertex AI jobs."""
        trials = f"{self.key}/{TRIALS}"
        return [self.key, *(f"{trials}/{number}" for number in store.children(trials))]

    def with_stage(self, name: str, stage: StageRecord) -> Self:
        """Return the record with this stage's entry replaced. The stages that depend on it are dropped."""
        stages = self.stages | {name: stage}
        kept = [other for other in self.order if other in stages and name not in self.predecessors(other)]
        reopened = {"reported": False, "ended_by": None, "updated": datetime.now(UTC)}
        return self.model_copy(update={"stages": {other: stages[other] for other in kept}} | reopened)

    @classmethod
    def load(cls, store: Store, run_key: str) -> Self | None:
        record = cls.find(store, f"{run_key}/{RECORD}")
        if record is None:
            return None
        stages = dict(record.stages)
        for name in record.side_stages:
            if side := _StageRecords.find(store, record._side_key(name)):
                stages |= side.stages
        return record.model_copy(update={"stages": {name: stages[name] for name in record.order if name in stages}})

    def save(self, store: Store) -> None:
        """Store the run and all its stages other than the side stages."""
        store.replace(f"{self.key}/{RECORD}", self._without_side_stages().to_bytes())

    def save_shortened(self, store: Store) -> None:
        """Store an old run in less space. Only a run that may still make a release needs its stages' settings."""
        store.replace(f"{self.key}/{RECORD}", self._without_side_stages().to_short_bytes())
        for name in self.stages.keys() & self.side_stages:
            store.replace(self._side_key(name), _StageRecords(stages={name: self.stages[name]}).to_short_bytes())

    def save_side_stage(self, store: Store, name: str) -> None:
        store.replace(self._side_key(name), _StageRecords(stages={name: self.stages[name]}).to_bytes())

    def _without_side_stages(self) -> Self:
        stages = {name: stage for name, stage in self.stages.items() if name not in self.side_stages}
        return self.model_copy(update={"stages": stages})

    def _side_key(self, name: str) -> str:
        """Return the store key for the record of a stage that runs beside the others.

        The key changes when the run is started again or an input is rebuilt, so an outdated entry is not found.
        """
        inputs = [self.results[earlier].key for earlier in self.predecessors(name) if earlier in self.stages]
        return f"{self.key}/beside/{name}-{fingerprint(self.started, inputs)[:8]}.json"


def readable_record(store: Store, run_key: str) -> RunRecord | None:
    """Return the record of another run. A damaged one is skipped, so that it cannot stop every later night."""
    try:
        return RunRecord.load(store, run_key)
    except Damaged as error:
        log.warning("%s Until then, that run is left out. To drop it for good, delete its folder.", error)
        return None


def all_records(store: Store, folder: str = RUNS) -> list[RunRecord]:
    """Return the records of all production runs, or of all runs in another folder, oldest first."""
    names = [name for name in store.children(folder) if not name.startswith(".")]
    records = [readable_record(store, f"{folder}/{name}") for name in names]
    return sorted((record for record in records if record), key=lambda record: record.started)
