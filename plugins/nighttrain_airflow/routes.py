"""A DAG's releases and history, for the tabs and for scripts.

Nothing that a caller sends is used as a path. The store comes from the DAG's own definition, and a release's files from
its manifest.
"""

from typing import Annotated, Any
from urllib.parse import quote, urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.dag import DagModel
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.pipeline.nights import nights
from nighttrain.pipeline.status import read_status
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollout_status
from nighttrain.releases.release import MANIFEST
from nighttrain.reports.history import history_page
from nighttrain.reports.rendering import render
from nighttrain_airflow.places import web_address
from nighttrain_airflow.web import actions, overview, runs
from nighttrain_airflow.web.pipelines import NotFound, PipelineDep
from nighttrain_airflow.web.responses import HEADERS, page_response

router = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@router.get("/history.html")
def history(
    request: Request, pipeline: PipelineDep, user: GetUserDep, page: Annotated[int, Query(ge=1)] = 1
) -> HTMLResponse:
    releases = History.read(pipeline.store)
    details = DagDetails(id=pipeline.dag_id, team_name=DagModel.get_team_name(pipeline.dag_id))
    content = history_page(
        pipeline.name,
        nights(pipeline.store),
        releases,
        "releases.html",
        page,
        is_framed=request.headers.get("Sec-Fetch-Dest") == "iframe",
        rollouts=rollout_status(releases),
        status=read_status(pipeline.store, pipeline.name),
        may_edit=get_auth_manager().is_authorized_dag(method="PUT", details=details, user=user),
    )
    return page_response(content)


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


app = FastAPI(title="Nighttrain", openapi_url=None)
for each in (router, runs.router, overview.router, actions.router):
    app.include_router(each)


@app.exception_handler(NotFound)
@app.exception_handler(NighttrainError)
def _error_response(request: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFound) else 503
    if request.method == "POST" and isinstance(error, SpecError):
        status = 409
    if request.url.path.endswith(".html"):
        return _message_page(str(error), status)
    return JSONResponse({"detail": str(error)}, status, HEADERS)


@app.exception_handler(HTTPException)
async def _refusal_response(request: Request, error: HTTPException) -> Response:
    """Lead a browser that is signed out to the login, and back here. A script gets Airflow's usual JSON."""
    is_browser = "text/html" in request.headers.get("Accept", "") and "Authorization" not in request.headers
    if not is_browser or request.method != "GET":
        return await http_exception_handler(request, error)
    if error.status_code == 401 or error.detail == "Invalid JWT token":
        here = quote(request.scope["path"]) + (f"?{request.url.query}" if request.url.query else "")
        login = urlsplit(web_address("api", "v2", "auth", "login")).path
        return RedirectResponse(f"{login}?next={quote(here, safe='')}", headers=HEADERS)
    message = "You do not have the permission that this page needs." if error.status_code == 403 else error.detail
    return _message_page(message, error.status_code)


def _message_page(message: str, status: int) -> HTMLResponse:
    return page_response(render("message.html", title="Nighttrain", message=message), status)
