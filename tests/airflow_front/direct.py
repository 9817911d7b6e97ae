"""DAG runs without a scheduler: the real operators of the real DAG are executed in this process, one after another.

A run takes a few seconds at most this way, against half a minute on a scheduler. `DirectRun` does what Airflow's task
runner (`airflow.sdk.execution_time.task_runner`) does with each result or exception of an operator. It does not expand
mapped tasks or render templates. The tests in `on_scheduler` show that a real Airflow behaves in the same way.
"""

import asyncio
import contextvars
import logging
import os
import pkgutil
import tempfile
import uuid
from collections import Counter, defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import pendulum
from structlog.testing import capture_logs

# On its first import, Airflow reads its home and takes over the root logger. It gets an empty home and a throwaway
# list of handlers, so that neither the developer's settings nor Airflow's logging reach the other tests.
_HOME = tempfile.TemporaryDirectory()
with (
    mock.patch.dict(os.environ, AIRFLOW_HOME=_HOME.name),
    mock.patch.multiple(logging.root, handlers=[], level=logging.root.level),
):
    from airflow.sdk import TriggerRule, serde
    from airflow.sdk.bases.operator import ExecutorSafeguard
    from airflow.sdk.exceptions import (
        AirflowFailException,
        AirflowSkipException,
        DownstreamTasksSkipped,
        TaskAwaitingInput,
        TaskDeferred,
    )
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import CreateHITLDetailPayload
    from airflow.sdk.execution_time.context import OutletEventAccessors
    from airflow.serialization.decoders import decode_timetable
    from airflow.serialization.encoders import coerce_to_core_timetable, encode_timetable
    from airflow.timetables.base import TimeRestriction

    from nighttrain_airflow import build_dag
    from nighttrain_airflow.listeners import ENDED_BY


def scheduled_times(project, first, last):
    """The logical dates that Airflow gives the runs of a backfill from one moment to another."""
    timetable = coerce_to_core_timetable(build_dag(project.spec_path).timetable)
    between = TimeRestriction(pendulum.instance(first), pendulum.instance(last), catchup=True)
    times, info = [], None
    while info := timetable.next_dagrun_info_v2(last_dagrun_info=info, restriction=between):
        times.append(info.logical_date)
    return times


def next_scheduled_time(project, run_type, logical_date, queued_at):
    """The time for which Airflow plans the next run, if this is the latest scheduled or backfilled one."""
    timetable = decode_timetable(encode_timetable(build_dag(project.spec_path).timetable))
    moments = dict.fromkeys(("logical_date", "run_after", "data_interval_start", "data_interval_end"), logical_date)
    latest = SimpleNamespace(run_type=run_type, queued_at=queued_at, partition_key=None, partition_date=None, **moments)
    return timetable.next_dagrun_info_v2(
        last_dagrun_info=timetable.run_info_from_dag_run(dag_run=latest),
        restriction=TimeRestriction(None, None, catchup=False),
    ).run_after


class DirectRun:
    """One run of a project's DAG. As in Airflow, the DAG is built anew for each try of a task."""

    def __init__(self, project, conf=None, *, logical_date=None, run_after=None, run_type="manual"):
        self.project, self.id = project, f"{run_type}__{uuid.uuid4().hex[:8]}"
        self._dag_run = SimpleNamespace(
            conf=conf,
            logical_date=logical_date,
            run_after=run_after or logical_date or datetime.now(UTC),
            run_type=run_type,
            triggering_user_name="ann",
        )
        self.states, self.tries = {}, Counter()
        self.xcoms, self.logs = defaultdict(dict), defaultdict(str)
        self.asset_events, self.approval_requests = [], []
        self._waits = {}

    @property
    def result(self):
        return self.xcoms["report"]["return_value"]

    def proceed(self):
        """Run all tasks that have not run yet, with their retries, and stop early if one of them waits."""
        for task in build_dag(self.project.spec_path).topological_sort():
            name = task.task_id
            if name not in self.states and task.trigger_rule in (TriggerRule.ALL_SUCCESS, TriggerRule.NONE_FAILED):
                upstream = {self.states[other] for other in task.upstream_task_ids}
                if upstream & {"failed", "upstream_failed"}:
                    self.states[name] = "upstream_failed"
                elif "skipped" in upstream and task.trigger_rule == TriggerRule.ALL_SUCCESS:
                    self.states[name] = "skipped"
            while self.states.get(name) in (None, "up_for_retry"):
                self.execute(name)
            if self.states[name] in ("deferred", "awaiting_input"):
                break
        return self

    def execute(self, name):
        """One try of one task, whatever the state of those before it."""
        self.tries[name] += 1
        self.xcoms[name].clear()
        self._call(name, lambda task, context: task.execute(context))
        return self

    def trigger_of(self, name):
        """The trigger of a deferred task, as the triggerer would build it from the database."""
        classpath, arguments = self._waits[name].trigger.serialize()
        return pkgutil.resolve_name(classpath)(**serde.deserialize(serde.serialize(arguments)))

    def wait_for_trigger(self, name):
        """Run a deferred task's trigger until it fires, and go on with the run."""

        async def first_event():
            return await asyncio.wait_for(anext(self.trigger_of(name).run()), timeout=120)

        return self._resume(name, asyncio.run(first_event()).payload)

    def answer(self, option):
        answer = {"chosen_options": [option], "params_input": {}, "responded_at": datetime.now(UTC), "timedout": False}
        return self._resume("approve", answer | {"responded_by_user": {"id": "2", "name": "ben"}})

    def let_approval_time_out(self):
        """With the event that the scheduler sends when `response_timeout` has passed."""
        return self._resume("approve", {"error": "The timeout has passed without a response.", "error_type": "timeout"})

    def mark(self, name, state):
        """Set a task's state by hand, as in the UI, and go on with the run."""
        self.states[name] = state
        return self.proceed()

    def mark_failed(self, name, by):
        """Fail a task by hand, with the XCom that the listener leaves on it, and go on with the run."""
        self.xcoms[name][ENDED_BY] = by
        return self.mark(name, "failed")

    def clear(self, name):
        """Clear a task and those after it, and run them again."""
        task = build_dag(self.project.spec_path).get_task(name)
        for cleared in (name, *task.get_flat_relative_ids(upstream=False)):
            self.states.pop(cleared, None)
            self.tries.pop(cleared, None)
        return self.proceed()

    def _resume(self, name, event):
        method = self._waits.pop(name).method_name
        self._call(name, lambda task, context: task.resume_execution(method, {"event": event}, context))
        return self.proceed()

    def _call(self, name, call):
        task = build_dag(self.project.spec_path).get_task(name)
        context = self._context(task)
        # In Airflow each task has its own process, so the context variables that it sets end with it.
        variables = contextvars.copy_context()
        variables.run(ExecutorSafeguard.tracker.set, task)
        with self._on_a_worker(name):
            try:
                self.xcoms[name]["return_value"] = variables.run(call, task, context)
                state = "success"
            except DownstreamTasksSkipped as skip:
                self.states |= dict.fromkeys(skip.tasks, "skipped")
                state = "success"
            except AirflowSkipException:
                state = "skipped"
            except TaskDeferred as wait:
                self._waits[name], state = wait, "deferred"
            except TaskAwaitingInput as wait:
                self._waits[name], state = wait, "awaiting_input"
            except Exception as error:
                self.logs[name] += f"{type(error).__name__}: {error}\n"
                is_final = isinstance(error, AirflowFailException) or self.tries[name] > task.retries
                state = "failed" if is_final else "up_for_retry"
        self.states[name] = state
        if state == "success":
            for outlet in context["outlet_events"].values():
                self.asset_events += outlet.asset_alias_events

    def _context(self, task):
        def xcom_push(key, value):
            self.xcoms[task.task_id][key] = value

        instance = SimpleNamespace(
            id=uuid.uuid4(),
            map_index=-1,
            try_number=self.tries[task.task_id],
            max_tries=task.retries,
            xcom_push=xcom_push,
            xcom_pull=lambda task_ids, key: [self.xcoms[name].get(key) for name in task_ids],
            get_task_states=lambda dag_id, run_ids: {self.id: dict(self.states)},
        )
        return {
            "dag": task.dag,
            "dag_run": self._dag_run,
            "run_id": self.id,
            "ti": instance,
            "task_instance": instance,
            "outlet_events": OutletEventAccessors(),
        }

    @contextmanager
    def _on_a_worker(self, name):
        def send(msg):
            if isinstance(msg, CreateHITLDetailPayload):
                self.approval_requests.append(msg)

        with (
            mock.patch.dict(os.environ, NIGHTTRAIN_STORE=self.project.location),
            mock.patch.object(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), create=True),
            # The tests share one TensorFlow worker, which takes five seconds to start again.
            mock.patch("nighttrain_airflow.operators.base.stop_workers"),
            capture_logs() as entries,
        ):
            yield
        self.logs[name] += "".join(f"{entry['event']}\n" for entry in entries)
