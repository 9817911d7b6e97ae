"""Finding a DAG's pipeline. The store comes from the DAG's own definition, and never from a request."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from airflow.api_fastapi.common.db.common import SessionDep
from airflow.models.serialized_dag import SerializedDagModel
from fastapi import Depends

from nighttrain.errors import SpecError
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.spec import load_spec
from nighttrain.store import Store
from nighttrain_airflow.hooks import GoogleCloudHook
from nighttrain_airflow.places import pipeline_store


class NotFound(Exception):
    """The request names something that does not exist. The message is shown to the caller."""


@dataclass(frozen=True)
class DagPipeline:
    dag_id: str
    name: str
    spec_path: str
    location: str | None
    gcp_conn_id: str | None
    impersonation_chain: Any

    @classmethod
    def of(cls, stored: SerializedDagModel) -> Self | None:
        """Return the DAG's pipeline, or None if the DAG has none of our operators."""
        ours = [task for task in stored.dag.tasks if {"spec", "pipeline"} <= set(task.template_fields)]
        task: Any = next((task for task in ours if not task.is_mapped), None)
        if task is None:
            return None
        name = getattr(task, "pipeline", None)
        connection = getattr(task, "gcp_conn_id", None)
        chain = getattr(task, "impersonation_chain", None)
        if (
            name is None
        ):  # The DAG was wired by hand with the spec's path, so this server must be able to read that file.
            spec = load_spec(task.spec)
            name = spec.name
            connection = connection or spec.cloud.gcp_conn_id
            chain = chain or spec.cloud.impersonation_chain
        return cls(stored.dag_id, name, task.spec, getattr(task, "store", None), connection, chain)

    @cached_property
    def store(self) -> Store:
        return self.open_store()

    def open_store(self) -> Store:
        access = GoogleCloudHook(self.gcp_conn_id, self.impersonation_chain).get_conn()
        return pipeline_store(self.location, self.name, access)

    def release(self, version: str) -> Release:
        if version != "current" and not (version.isascii() and version.isdecimal() and len(version) < 10):
            raise NotFound('Ask for a release by its number, or for "current".')
        history = History.read(self.store)
        if history.current is None:
            raise NotFound(f"{self.name} has no release yet.")
        try:
            return history.find(None if version == "current" else int(version))
        except SpecError as error:
            raise NotFound(str(error)) from None


def _pipeline(dag_id: str, session: SessionDep) -> DagPipeline:
    stored = SerializedDagModel.get(dag_id, session=session)
    if pipeline := stored and DagPipeline.of(stored):
        return pipeline
    raise NotFound(f"{dag_id} is not a Nighttrain pipeline.")


PipelineDep = Annotated[DagPipeline, Depends(_pipeline)]
