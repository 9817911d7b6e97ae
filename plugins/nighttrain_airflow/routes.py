"""A DAG's releases and reports, for the tabs and for scripts.

Nothing that a caller sends is used as a path. The store comes from the DAG's own definition, a release's files from
its manifest, and a run's folder from the listing of the runs.
"""

import html
from typing import Any, Literal
from urllib.parse import quote

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.dag import DagModel
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.pipeline.nights import nights
from nighttrain.pipeline.run import Run
from nighttrain.pipeline.status import read_status
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollout_status
from nighttrain.releases.release import MANIFEST
from nighttrain.reports.pages import history_page
from nighttrain.store import Store
from nighttrain.store.run_keys import EXPERIMENTS, REPORT, RUNS, run_key
from nighttrain_airflow.places import stored_run_id
from nighttrain_airflow.web import actions, overview
from nighttrain_airflow.web.pipelines import NotFound, PipelineDep
from nighttrain_airflow.web.responses import HEADERS, PAGE_HEADERS, page_response

router = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@router.get("/history.html")
def history(pipeline: PipelineDep, user: GetUserDep) -> HTMLResponse:
    releases = History.read(pipeline.store)
    details = DagDetails(id=pipeline.dag_id, team_name=DagModel.get_team_name(pipeline.dag_id))
    page = history_page(
        pipeline.name,
        nights(pipeline.store),
        releases,
        "releases.html",
        rollouts=rollout_status(releases),
        status=read_status(pipeline.store, pipeline.name),
        may_edit=get_auth_manager().is_authorized_dag(method="PUT", details=details, user=user),
    )
    return page_response(page)


@router.get("/releases")
def releases(pipeline: PipelineDep) -> dict[str, Any]:
    return History.read(pipeline.store).listing()


@router.get("/releases/{version}")
def release(pipeline: PipelineDep, version: str) -> dict[str, Any]:
    found, history = pipeline.release(version), History.read(pipeline.store)
    public_fields = {
        "pipeline",
        "version",
        "data_date",
        "created",
        "metric",
        "metrics",
        "forced_by",
        "approved_by",
        "files",
    }
    return found.manifest.model_dump(mode="json", include=public_fields) | {
        "withdrawn": found.withdrawn,
        "withdrawal": history.withdrawals.get(found.version),
        "newest_row": found.manifest.newest_row,
        "contract": history.contract_of(found),
        "inputs": found.manifest.contract.inputs,
        "outputs": found.manifest.contract.outputs,
    }


@router.get("/releases/{version}/{name:path}")
def release_file(pipeline: PipelineDep, version: str, name: str) -> Response:
    found = pipeline.release(version)
    if name != MANIFEST and name not in found.manifest.files:
        raise NotFound(f"Release {found.version} has no such file. /releases/{found.version} lists its files.")
    file_name = f"{pipeline.name}-{found.version}-{quote(name.rpartition('/')[2])}"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "X-Nighttrain-Release": str(found.version)}
    return Response(found.read(name), media_type="application/octet-stream", headers=HEADERS | headers)


@router.get("/runs/{run_id}")
def run(pipeline: PipelineDep, run_id: str) -> RedirectResponse:
    stored_id = stored_run_id(pipeline.name, pipeline.dag_id, run_id)
    is_experiment = run_key(stored_id, EXPERIMENTS).partition("/")[2] in pipeline.store.children(EXPERIMENTS)
    found = Run.find(pipeline.store, stored_id) if is_experiment else None
    key = found.record.key if found else run_key(stored_id)
    return RedirectResponse(f"../{key}/{REPORT}", headers=HEADERS)


@router.get("/runs/{folder}/{name}")
def run_file(pipeline: PipelineDep, folder: str, name: Literal["report.html", "result.json"]) -> Response:
    return _report_file(pipeline.store, RUNS, folder, name)


@router.get("/experiments/{folder}/{name}")
def experiment_file(pipeline: PipelineDep, folder: str, name: Literal["report.html", "result.json"]) -> Response:
    return _report_file(pipeline.store, EXPERIMENTS, folder, name)


def _report_file(store: Store, parent: str, folder: str, name: str) -> Response:
    content = store.read(f"{parent}/{folder}/{name}") if folder in store.children(parent) else None
    if content is None:
        raise NotFound("This run has no report yet. It gets one when it ends, or when it asks for approval.")
    return Response(content, media_type="text/html" if name == REPORT else "application/json", headers=PAGE_HEADERS)


app = FastAPI(title="Nighttrain", openapi_url=None)
for each in (router, overview.router, actions.router):
    app.include_router(each)


@app.exception_handler(NotFound)
@app.exception_handler(NighttrainError)
def _error_response(request: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFound) else 503
    if request.method == "POST" and isinstance(error, SpecError):
        status = 409
    if request.url.path.endswith(".html"):
        page = f'<body style="font: 15px system-ui; background: white; margin: 2rem">{html.escape(str(error))}'
        return HTMLResponse(page, status, PAGE_HEADERS)
    return JSONResponse({"detail": str(error)}, status, HEADERS)
