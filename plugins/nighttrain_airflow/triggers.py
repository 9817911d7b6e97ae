"""Triggers wait without holding a worker. Each only wakes its operator, which then finds out what has happened."""

import asyncio
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from airflow.triggers.base import BaseTrigger, TriggerEvent

from nighttrain import cloud
from nighttrain.errors import NighttrainError
from nighttrain.store import open_folder
from nighttrain.vertex import jobs
from nighttrain_airflow.hooks import GoogleCloudHook

T = TypeVar("T")


class _Trigger(BaseTrigger):
    def __init__(
        self, *, poll_interval: float, gcp_conn_id: str | None, impersonation_chain: Any, **arguments: Any
    ) -> None:
        super().__init__()
        self.poll_interval = poll_interval
        self._hook = GoogleCloudHook(gcp_conn_id, impersonation_chain)
        self._arguments = arguments | {
            "poll_interval": poll_interval,
            "gcp_conn_id": gcp_conn_id,
            "impersonation_chain": impersonation_chain,
        }

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", self._arguments

    async def _in_thread(self, function: Callable[[cloud.Access], T]) -> T:
        """Call a function with the credentials in a thread. The SDKs block, and all triggers share one loop."""
        return await asyncio.to_thread(function, await self._hook.aget_conn())

    async def _log_and_pause(self, error: NighttrainError) -> None:
        """Log an error and pause, before the trigger wakes its task.

        The task records the error if it meets it too. If it defers again instead, the pause prevents a busy loop.
        """
        self.log.warning("In the triggerer: %s", error)
        await asyncio.sleep(self.poll_interval)


class DataArrivalTrigger(_Trigger):
    """Fires when a path matches something, or at the deadline."""

    def __init__(self, *, pattern: str, is_ready_file: bool, deadline: datetime, **kwargs: Any) -> None:
        super().__init__(pattern=pattern, is_ready_file=is_ready_file, deadline=deadline, **kwargs)
        self.pattern = pattern
        self.is_ready_file = is_ready_file
        self.deadline = deadline

    async def run(self) -> AsyncIterator[TriggerEvent]:
        pause = 1.0
        while (seconds_left := (self.deadline - datetime.now(UTC)).total_seconds()) > 0:
            try:
                if await self._in_thread(self._has_arrived):
                    break
            except cloud.Unavailable as error:
                self.log.warning("%s", error)
            except NighttrainError as error:
                await self._log_and_pause(error)
                break
            pause = min(1.2 * pause, self.poll_interval)
            await asyncio.sleep(min(seconds_left, pause))
        yield TriggerEvent({"pattern": self.pattern})

    def _has_arrived(self, access: cloud.Access) -> bool:
        from nighttrain.ingest.sources.arrival import has_arrived

        return has_arrived(self.pattern, self.is_ready_file, access)


class VertexJobTrigger(_Trigger):
    """Fires when a job has ended. A user who clears or fails the task cancels the job; a restart does not."""

    def __init__(self, *, store: str, job: dict[str, str], **kwargs: Any) -> None:
        super().__init__(store=store, job=job, **kwargs)
        self.store = store
        self.job = jobs.Job.model_validate(job)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        poller = await self._in_thread(
            lambda access: jobs.Poller(open_folder(self.store, access), self.job, self.poll_interval)
        )
        try:
            while pause := await asyncio.to_thread(poller.next_pause):
                await asyncio.sleep(pause)
        except NighttrainError as error:
            await self._log_and_pause(error)
        yield TriggerEvent({"job": self.job.model_dump()})

    async def on_kill(self) -> None:
        await self._in_thread(lambda access: jobs.withdraw(open_folder(self.store, access), self.job))
