"""A run's tab: its progress while it runs, and then its report. A caller can only name a folder that the store lists.

The pages may not run scripts, so a Refresh header keeps them up to date.
"""

from graphlib import TopologicalSorter
from typing import Literal
from urllib.parse import quote

from airflow.api_fastapi.common.db.common import SessionDep
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from fastapi import APIRouter, Depends, Request
from fastapi.responses import RedirectResponse, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from nighttrain.pipeline.run import Run
from nighttrain.reports.rendering import render
from nighttrain.stages.registry import REPORT_STAGE
from nighttrain.store.run_keys import EXPERIMENTS, REPORT, RUNS, run_key
from nighttrain_airflow.places import stored_run_id
from nighttrain_airflow.web.pipelines import DagPipeline, NotFound, PipelineDep
from nighttrain_airflow.web.responses import HEADERS, PAGE_HEADERS, page_response

FileName = Literal["report.html", "result.json"]

_PROGRESS_SECONDS, _REPORT_SECONDS = 3, 20
_UNFINISHED = ("queued", "running")
_STATE_NAMES = {
    None: "to come",
    "scheduled": "queued",
    "success": "done",
    "deferred": "waiting",
    "up_for_retry": "waiting for a retry",
    "upstream_failed": "not run",
}

router = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@router.get("/runs/{run_id}")
def run(pipeline: PipelineDep, run_id: str) -> RedirectResponse:
    stored_id = stored_run_id(pipeline.name, pipeline.dag_id, run_id)
    is_experiment = run_key(stored_id, EXPERIMENTS).partition("/")[2] in pipeline.store.children(EXPERIMENTS)
    found = Run.find(pipeline.store, stored_id) if is_experiment else None
    key = found.record.key if found else run_key(stored_id)
    return RedirectResponse(f"../{key}/{REPORT}", headers=HEADERS)


@router.get("/runs/{folder}/{name}")
def run_file(request: Request, session: SessionDep, pipeline: PipelineDep, folder: str, name: FileName) -> Response:
    return _stored_file_or_progress(request, session, pipeline, RUNS, folder, name)


@router.get("/experiments/{folder}/{name}")
def experiment_file(
    request: Request, session: SessionDep, pipeline: PipelineDep, folder: str, name: FileName
) -> Response:
    return _stored_file_or_progress(request, session, pipeline, EXPERIMENTS, folder, name)


def _stored_file_or_progress(
    request: Request, session: Session, pipeline: DagPipeline, parent: str, folder: str, name: str
) -> Response:
    store = pipeline.store
    content = store.read(f"{parent}/{folder}/{name}") if folder in store.children(parent) else None
    dag_run = _dag_run(session, pipeline, folder, only_unfinished=content is not None) if name == REPORT else None
    if dag_run:
        tasks = _tasks_in_order(session, dag_run)
        if content is None or not any(map(_has_written_the_report, tasks)):
            return _progress_page(pipeline, dag_run, tasks)
    if content is None:
        raise NotFound("This run has no report yet. It gets one when it ends, or when it asks for approval.")
    if name != REPORT:
        return Response(content, media_type="application/json", headers=PAGE_HEADERS)
    # Airflow does not reload a tab when the run is cleared or approved. A browser keeps its scroll position.
    is_in_a_tab = request.headers.get("Sec-Fetch-Dest") != "document"
    refresh = {"Refresh": str(_REPORT_SECONDS)} if dag_run or is_in_a_tab else {}
    return Response(content, media_type="text/html", headers=PAGE_HEADERS | refresh)


def _dag_run(session: Session, pipeline: DagPipeline, folder: str, only_unfinished: bool) -> DagRun | None:
    """Return the DAG run that has this folder in the store."""
    runs = select(DagRun.id, DagRun.run_id).where(DagRun.dag_id == pipeline.dag_id)
    for number, run_id in session.execute(runs.where(DagRun.state.in_(_UNFINISHED)) if only_unfinished else runs).all():
        if run_key(stored_run_id(pipeline.name, pipeline.dag_id, run_id)) == f"{RUNS}/{folder}":
            return session.get(DagRun, number)
    return None


def _tasks_in_order(session: Session, dag_run: DagRun) -> list[TaskInstance]:
    stored = SerializedDagModel.get(dag_run.dag_id, session=session)
    upstream = {task.task_id: sorted(task.upstream_task_ids) for task in (stored.dag.tasks if stored else ())}
    position = {name: index for index, name in enumerate(TopologicalSorter(upstream).static_order())}
    tasks = [task for task in dag_run.get_task_instances(session=session) if task.task_id in position]
    return sorted(tasks, key=lambda task: (position[task.task_id], task.map_index))


def _has_written_the_report(task: TaskInstance) -> bool:
    """Tell whether the task has written a report since the run was last cleared. A request for approval has one."""
    if task.operator == "ApproveOperator":
        return task.state in ("awaiting_input", "deferred")
    return task.state == "success" and (task.operator == "ReportOperator" or task.task_id == REPORT_STAGE)


def _progress_page(pipeline: DagPipeline, dag_run: DagRun, tasks: list[TaskInstance]) -> Response:
    has_ended = dag_run.state not in _UNFINISHED
    response = page_response(
        render(
            "progress.html",
            title=f"{pipeline.name}: run {dag_run.run_id}",
            has_ended=has_ended,
            is_paused=dag_run.dag_model.is_paused,
            running=list(dict.fromkeys(task.task_id for task in tasks if task.state in ("running", "deferred"))),
            tasks=[(task, _STATE_NAMES.get(task.state, task.state)) for task in tasks],
        )
    )
    response.status_code = 404 if has_ended else 202
    seconds = _REPORT_SECONDS if has_ended else _PROGRESS_SECONDS
    response.headers["Refresh"] = f"{seconds}; url=../../{RUNS}/{quote(dag_run.run_id, safe='')}"
    return response
