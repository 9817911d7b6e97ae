"""Vertex AI custom jobs. A piece of work has at most one live job, however often it is submitted.

    jobs/<the work's fingerprint>/attempt-0001/   one job's markers (see once.py), and `withdrawn` if we cancelled it

A new attempt begins only when the previous attempt's job has ended without a result.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from nighttrain.cloud import Unavailable
from nighttrain.spec.sections.cloud import Vertex
from nighttrain.store import Document, Record, Store, fingerprint
from nighttrain.store.folders import JOBS
from nighttrain.vertex import service
from nighttrain.vertex.once import create_once, created_name, find_created
from nighttrain.vertex.request import WORK_LABEL

log = logging.getLogger(__name__)

POLL_SECONDS = 30.0
JobOutcome = Literal["wait", "succeeded", "failed", "cancelled"]
OUTCOME_OF_STATE: dict[str, JobOutcome] = {
    **dict.fromkeys(["UNSPECIFIED", "QUEUED", "PENDING", "RUNNING", "UPDATING", "CANCELLING"], "wait"),
    **dict.fromkeys(["FAILED", "EXPIRED", "PARTIALLY_SUCCEEDED", "PAUSED"], "failed"),
    "SUCCEEDED": "succeeded",
    "CANCELLED": "cancelled",
}


class Job(Record):
    name: str
    """The resource name has the form projects/PROJECT/locations/REGION/customJobs/ID."""
    key: str
    """This is the store key of the job's attempt."""

    @property
    def work(self) -> str:
        """The fingerprint of the training that the job carries out."""
        return self.key.split("/")[1]

    @property
    def region(self) -> str:
        return self.name.split("/")[3]

    @property
    def link(self) -> str:
        _, project, _, region, _, number = self.name.split("/")
        return f"https://console.cloud.google.com/agent-platform/locations/{region}/training/{number}?project={project}"


@dataclass(frozen=True)
class JobStatus:
    state: str
    outcome: JobOutcome
    message: str = ""


class _Attempt(Document):
    """A run stores this note before it creates a job, so that the job can be cancelled whenever the run stops."""

    key: str
    parent: str

    def look_for(self, store: Store) -> str | None:
        return next((job.name for job in _jobs_with_label(store, self.parent, _label(store, self.key))), None)


def submit(
    store: Store,
    run_key: str,
    work: str,
    settings: Vertex,
    request: Callable[[str, str], dict[str, Any]],
    is_done: Callable[[], object],
) -> Job | None:
    """Return the live job for this work, creating it if there is none. Return None if the work is already done.

    `request` builds the job's description from the attempt's key and label.
    """
    number = max(1, sum(name.startswith("attempt-") for name in store.children(f"{JOBS}/{work}")))
    key = f"{JOBS}/{work}/attempt-{number:04d}"
    name = created_name(store, key)
    if name and get_status(store, Job(name=name, key=key)).outcome != "wait":
        if is_done():
            return None
        key, name = f"{JOBS}/{work}/attempt-{number + 1:04d}", None
    attempt = _Attempt(key=key, parent=f"projects/{settings.project}/locations/{settings.region}")
    store.create(f"{run_key}/{JOBS}/{fingerprint(attempt)}.json", attempt.to_bytes())
    if name:
        log.info("The Vertex AI job of an earlier try is still running: %s", Job(name=name, key=key).link)
        return Job(name=name, key=key)

    create_request = {"parent": attempt.parent, "custom_job": request(key, _label(store, key))}

    def create() -> str:
        client = service.client("Job", settings.region, store.access)
        return client.create_custom_job(create_request, timeout=service.TIMEOUT_SECONDS).name

    with service.asking(f"create a Vertex AI job in {attempt.parent}"):
        job = Job(name=create_once(store, key, partial(attempt.look_for, store), create), key=key)
    log.info("Training as a Vertex AI job: %s", job.link)
    return job


def created_for(store: Store, run_key: str) -> Iterator[Job]:
    """Yield every job that has been created for a run."""
    for attempt in _attempts_of(store, run_key):
        if name := created_name(store, attempt.key):
            yield Job(name=name, key=attempt.key)


def folders_of(store: Store, run_key: str) -> set[str]:
    """Return the folders that hold the markers of a run's jobs."""
    return {attempt.key.rpartition("/")[0] for attempt in _attempts_of(store, run_key)}


def cancel_all(store: Store, run_key: str, keep: str | None = None) -> None:
    """Cancel all of a run's live jobs, except the job of the work whose fingerprint is `keep`."""
    for attempt in _attempts_of(store, run_key):
        if attempt.key.split("/")[1] == keep:
            continue
        with service.asking(f"list the Vertex AI jobs of {attempt.parent}"):
            name = find_created(store, attempt.key, partial(attempt.look_for, store))
        if not name:
            continue
        job = Job(name=name, key=attempt.key)
        if get_status(store, job).outcome == "wait":
            withdraw(store, job)
            log.info("Cancelled the Vertex AI job %s", job.link)


def get_status(store: Store, job: Job) -> JobStatus:
    """Return the job's status.

    This also cancels any duplicate of the job that appeared late in a listing, and the job itself if it is stuck.
    """
    from google.api_core.exceptions import NotFound

    with service.asking(f"look at the Vertex AI job {job.name}"):
        for other in _jobs_with_label(store, job.name.rpartition("/customJobs/")[0], _label(store, job.key)):
            if other.name != job.name and OUTCOME_OF_STATE.get(_state(other), "wait") == "wait":
                _cancel(store, other.name)
        try:
            client = service.client("Job", job.region, store.access)
            found = client.get_custom_job(name=job.name, **service.repeatable())
        except NotFound:
            return JobStatus("DELETED", "cancelled")
        state = _state(found)
        if reason := _reason_to_give_up(state, found):
            store.create(f"{job.key}/given-up", reason.encode())
            _cancel(store, job.name)
            return JobStatus(state, "failed", reason)
    if state == "CANCELLED" and (given_up := store.read(f"{job.key}/given-up")):
        return JobStatus(state, "failed", given_up.decode())
    return JobStatus(state, OUTCOME_OF_STATE.get(state, "wait"), found.error.message)


def withdraw(store: Store, job: Job) -> None:
    """Cancel the job and record that Nighttrain did so, which lets another run that waits for it start a new one."""
    store.create(f"{job.key}/withdrawn", b"")
    with service.asking(f"cancel the Vertex AI job {job.name}"):
        _cancel(store, job.name)


def was_withdrawn(store: Store, job: Job) -> bool:
    return store.read(f"{job.key}/withdrawn") is not None


class Poller:
    """Polls a job, often at first and then less often. An outage of the service does not end the wait."""

    def __init__(self, store: Store, job: Job, poll_seconds: float = POLL_SECONDS) -> None:
        self._store, self._job, self._longest = store, job, poll_seconds
        self._state, self._pause = "", 0.5

    def next_pause(self) -> float | None:
        """Poll once, and return the seconds to wait before the next poll, or None if the job has ended."""
        try:
            status = get_status(self._store, self._job)
        except Unavailable as error:
            log.warning("%s", error)
            return self._longest
        if status.state != self._state:
            log.info("The job is %s.", status.state)
        self._state, self._pause = status.state, min(self._longest, self._pause * 1.2)
        return self._pause if status.outcome == "wait" else None

    def wait(self) -> None:
        while pause := self.next_pause():
            time.sleep(pause)


def _attempts_of(store: Store, run_key: str) -> list[_Attempt]:
    return [_Attempt.read(store, f"{run_key}/{JOBS}/{note}") for note in store.children(f"{run_key}/{JOBS}")]


def _reason_to_give_up(state: str, job: Any) -> str | None:
    # The service's own timeout starts only once the job has its machines.
    if (
        state in ("QUEUED", "PENDING")
        and not job.start_time
        and datetime.now(UTC) - job.create_time > job.job_spec.scheduling.timeout
    ):
        return "The job got no machine within train.vertex.timeout_hours. Check the project's quota in this region."
    return "The job was paused, and nothing would have resumed it." if state == "PAUSED" else None


def _label(store: Store, key: str) -> str:
    return fingerprint(store.uri(key))


def _jobs_with_label(store: Store, parent: str, label: str) -> Iterator[Any]:
    request = {"parent": parent, "filter": f'labels.{WORK_LABEL}="{label}"'}
    client = service.client("Job", parent.split("/")[3], store.access)
    return iter(client.list_custom_jobs(request, **service.repeatable()))


def _state(job: Any) -> str:
    # A state that is newer than the client library arrives as a plain number.
    return getattr(job.state, "name", "UNSPECIFIED").removeprefix("JOB_STATE_")


def _cancel(store: Store, name: str) -> None:
    from google.api_core.exceptions import BadRequest, NotFound

    with suppress(BadRequest, NotFound):  # The job has already ended.
        service.client("Job", name.split("/")[3], store.access).cancel_custom_job(name=name, **service.repeatable())
