"""A DAG's releases and reports, for the tabs and for scripts.

Nothing that a caller sends is used as a path. The store comes from the DAG's own definition, a release's files from
its manifest, and a run's folder from the listing of the runs.
"""

import html
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from airflow.api_fastapi.common.db.common import SessionDep
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.serialized_dag import SerializedDagModel
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.pipeline.nights import nights
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollout_status
from nighttrain.releases.release import MANIFEST, Release
from nighttrain.reports.live import live_section
from nighttrain.reports.pages import history_page
from nighttrain.spec import load_spec
from nighttrain.store import Store
from nighttrain.store.run_keys import REPORT, RUNS, run_key
from nighttrain_airflow.hooks import GoogleCloudHook
from nighttrain_airflow.places import pipeline_store, stored_run_id

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# Scripts are forbidden. Otherwise anyone who can write to the store could run one as the user who opens a report.
_PAGE_HEADERS = _HEADERS | {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}


class NotFound(Exception):
    """The request names something that does not exist. The message is shown to the caller."""


@dataclass(frozen=True)
class DagPipeline:
    dag_id: str
    name: str
    store: Store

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
    our_tasks = [
        task for task in (stored.dag.tasks if stored else ()) if {"spec", "pipeline"} <= set(task.template_fields)
    ]
    task = next((task for task in our_tasks if not task.is_mapped), None)
    if task is None:
        raise NotFound(f"{dag_id} is not a Nighttrain pipeline.")
    name = getattr(task, "pipeline", None)
    connection = getattr(task, "gcp_conn_id", None)
    chain = getattr(task, "impersonation_chain", None)
    store = getattr(task, "store", None)
    if name is None:  # The DAG was wired by hand with the spec's path, so this server must be able to read that file.
        spec = load_spec(task.spec)  # type: ignore[union-attr]
        name = spec.name
        connection = connection or spec.cloud.gcp_conn_id
        chain = chain or spec.cloud.impersonation_chain
    access = GoogleCloudHook(connection, chain).get_conn()
    return DagPipeline(dag_id, name, pipeline_store(store, name, access))


PipelineDep = Annotated[DagPipeline, Depends(_pipeline)]
router = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@router.get("/history.html")
def history(pipeline: PipelineDep) -> HTMLResponse:
    releases = History.read(pipeline.store)
    live, rollouts = live_section(releases), rollout_status(releases)
    page = history_page(
        pipeline.name, nights(pipeline.store), live, "releases.html", history=releases, rollouts=rollouts
    )
    return HTMLResponse(page.encode(errors="backslashreplace"), headers=_PAGE_HEADERS)


@router.get("/releases")
def releases(pipeline: PipelineDep) -> dict[str, Any]:
    return History.read(pipeline.store).listing()


@router.get("/releases/{version}")
def release(pipeline: PipelineDep, version: str) -> dict[str, Any]:
    found = pipeline.release(version)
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
        "newest_row": found.manifest.newest_row,
        "contract": History.read(pipeline.store).contract_of(found),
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
    return Response(found.read(name), media_type="application/octet-stream", headers=_HEADERS | headers)


@router.get("/runs/{run_id}")
def run(pipeline: PipelineDep, run_id: str) -> RedirectResponse:
    key = run_key(stored_run_id(pipeline.name, pipeline.dag_id, run_id))
    return RedirectResponse(f"../{key}/{REPORT}", headers=_HEADERS)


@router.get("/runs/{folder}/{name}")
def run_file(pipeline: PipelineDep, folder: str, name: Literal["report.html", "result.json"]) -> Response:
    content = pipeline.store.read(f"{RUNS}/{folder}/{name}") if folder in pipeline.store.children(RUNS) else None
    if content is None:
        raise NotFound("This run has no report yet. It gets one when it ends, or when it asks for approval.")
    return Response(content, media_type="text/html" if name == REPORT else "application/json", headers=_PAGE_HEADERS)


app = FastAPI(title="Nighttrain", openapi_url=None)
app.include_router(router)


@app.exception_handler(NotFound)
@app.exception_handler(NighttrainError)
def _error_response(request: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFound) else 503
    if request.url.path.endswith(".html"):
        page = f'<body style="font: 15px system-ui; background: white; margin: 2rem">{html.escape(str(error))}'
        return HTMLResponse(page, status, _PAGE_HEADERS)
    return JSONResponse({"detail": str(error)}, status, _HEADERS)
