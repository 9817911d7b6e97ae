"""Rolling back and moving a rollout, from a page or through REST. Both need the right to edit the DAG."""

from typing import Annotated
from urllib.parse import urlsplit

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from nighttrain.commands.rollback import rollback
from nighttrain.releases.history import History
from nighttrain.releases.publishing import roll_out
from nighttrain.reports.rendering import render
from nighttrain.spec import load_spec
from nighttrain_airflow.web.pipelines import PipelineDep
from nighttrain_airflow.web.responses import HEADERS, page_response

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class RollbackRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to: int | None = None
    reason: Reason


class RolloutRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    percent: int = Field(ge=0, le=100)
    version: int | None = None
    reason: Reason


def _refuse_other_sites(request: Request) -> None:
    """A browser sends its cookie by itself, so a request with only that must come from one of Airflow's own pages."""
    headers = request.headers
    if request.method == "GET" or headers.get("Authorization", "").lower().startswith("bearer "):
        return
    # Browsers send Sec-Fetch-Site only over HTTPS and to loopback. They send Origin with every POST.
    site = headers.get("Sec-Fetch-Site")
    is_ours = site == "same-origin" if site else urlsplit(headers.get("Origin", "")).netloc == headers.get("Host")
    if not is_ours:
        raise HTTPException(403, "This request did not come from Airflow's own pages. A script needs a bearer token.")


router = APIRouter(
    prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("PUT")), Depends(_refuse_other_sites)]
)


@router.post("/rollback")
def post_rollback(pipeline: PipelineDep, user: GetUserDep, body: RollbackRequest) -> dict[str, str]:
    return {"detail": rollback(load_spec(pipeline.spec_path), pipeline.store, body.to, user.get_name(), body.reason)}


@router.post("/rollout")
def post_rollout(pipeline: PipelineDep, user: GetUserDep, body: RolloutRequest) -> dict[str, str]:
    spec = load_spec(pipeline.spec_path)
    return {"detail": roll_out(spec, pipeline.store, body.percent, body.version, user.get_name(), body.reason)}


@router.get("/rollback.html")
def confirm_rollback(pipeline: PipelineDep, to: int) -> HTMLResponse:
    history = History.read(pipeline.store)
    target = history.find(to)
    later = ", ".join(str(release.version) for release in history.standing if release.version > to) or "none"
    consequence = (
        f"Release {to}, of the data date {target.entry.data_date}, becomes current at once. These releases are "
        f"withdrawn, which cannot be undone: {later}."
    )
    title = f"Roll {pipeline.name} back to release {to}?"
    return page_response(render("confirm.html", title=title, consequence=consequence, percent=None, button="Roll back"))


@router.post("/rollback.html")
def submit_rollback(
    pipeline: PipelineDep, user: GetUserDep, to: int, reason: Annotated[Reason, Form()]
) -> RedirectResponse:
    post_rollback(pipeline, user, RollbackRequest(to=to, reason=reason))
    return RedirectResponse("history.html", 303, HEADERS)


@router.get("/rollout.html")
def confirm_rollout(pipeline: PipelineDep, version: int, percent: Annotated[int, Query(ge=0, le=100)]) -> HTMLResponse:
    verb = "Advance" if percent else "Halt"
    consequence = "The published manifest changes at once, and devices follow it at their next update."
    title = f"{verb} the rollout of release {version} of {pipeline.name}?"
    return page_response(render("confirm.html", title=title, consequence=consequence, percent=percent, button=verb))


@router.post("/rollout.html")
def submit_rollout(
    pipeline: PipelineDep,
    user: GetUserDep,
    version: int,
    percent: Annotated[int, Form(ge=0, le=100)],
    reason: Annotated[Reason, Form()],
) -> RedirectResponse:
    post_rollout(pipeline, user, RolloutRequest(percent=percent, version=version, reason=reason))
    return RedirectResponse("history.html", 303, HEADERS)
