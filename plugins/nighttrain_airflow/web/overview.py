"""The overview: one row for each pipeline that the user may read."""

import re
from pathlib import Path
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.common.db.common import SessionDep
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from nighttrain.errors import SpecError
from nighttrain.pipeline.status import read_statuses
from nighttrain.reports.rendering import render
from nighttrain.reports.status import PipelineStatus
from nighttrain_airflow.web.pipelines import DagPipeline
from nighttrain_airflow.web.responses import page_response

router = APIRouter()

_known: dict[str, tuple[str, DagPipeline | None]] = {}
"""Each DAG's hash and pipeline, by its id. Deserializing a DAG takes longer than reading its status."""


@router.get("/overview.html")
def overview(user: GetUserDep, session: SessionDep) -> HTMLResponse:
    return page_response(render("overview.html", title="Nighttrain", rows=_rows(user, session)))


@router.get("/status")
def status(user: GetUserDep, session: SessionDep) -> dict[str, Any]:
    return {"pipelines": [{"dag_id": dag_id} | status.to_json() for dag_id, status in _rows(user, session)]}


def _rows(user: Any, session: Session) -> list[tuple[str, PipelineStatus]]:
    """A DAG that Airflow no longer finds is left out, unless that is because its spec has an error."""
    readable = get_auth_manager().get_authorized_dag_ids(user=user, method="GET")
    stale = list(session.scalars(select(DagModel.dag_id).where(DagModel.is_stale).order_by(DagModel.last_parsed_time)))
    pipelines, errors = _pipelines(readable - set(stale), session)

    rows = {dag_id: PipelineStatus(pipeline=dag_id, error=error) for dag_id, error in errors.items()}
    statuses = read_statuses([(pipeline.name, pipeline.open_store) for pipeline in pipelines])
    rows |= {pipeline.dag_id: status for pipeline, status in zip(pipelines, statuses, strict=True)}
    for pipeline in _with_broken_specs([dag_id for dag_id in stale if dag_id in readable], session):
        error = f"{Path(pipeline.spec_path).name} has an error, so no run starts. See Airflow's import errors."
        rows[pipeline.dag_id] = PipelineStatus(pipeline=pipeline.name, error=error)
    return sorted(rows.items(), key=lambda row: (row[1].urgency, row[0]))


def _with_broken_specs(stale: list[str], session: Session) -> list[DagPipeline]:
    """`stale` has the most recently parsed DAG last. Of the names that one spec has had, only the last one counts."""
    import_errors = "\n".join(filter(None, session.scalars(select(ParseImportError.stacktrace))))
    if not import_errors:
        return []
    pipelines = sorted(_pipelines(set(stale), session)[0], key=lambda pipeline: stale.index(pipeline.dag_id))
    by_path = {pipeline.spec_path: pipeline for pipeline in pipelines}
    # An error in a spec starts with its path. A traceback that merely quotes the path does not count.
    return [pipeline for path, pipeline in by_path.items() if re.search(f"{re.escape(path)}[:,]", import_errors)]


def _pipelines(dag_ids: set[str], session: Session) -> tuple[list[DagPipeline], dict[str, str]]:
    """Return the pipelines among these DAGs, and the error of each hand-wired one whose spec cannot be read here."""
    versions = select(SerializedDagModel.dag_id, SerializedDagModel.dag_hash).order_by(SerializedDagModel.created_at)
    hashes = {dag_id: dag_hash for dag_id, dag_hash in session.execute(versions) if dag_id in dag_ids}
    changed = [dag_id for dag_id, dag_hash in hashes.items() if _known.get(dag_id, (None,))[0] != dag_hash]
    errors = {}
    for stored in SerializedDagModel.get_latest_serialized_dags(dag_ids=changed, session=session):
        try:
            _known[stored.dag_id] = hashes[stored.dag_id], DagPipeline.of(stored)
        except SpecError as error:
            errors[stored.dag_id] = str(error)
    found = (_known.get(dag_id, ("", None))[1] for dag_id in hashes if dag_id not in errors)
    return [pipeline for pipeline in found if pipeline], errors
