"""Runs commands and Airflow tasks with whichever Nighttrain is on the path, a released one or today's.

Each line of standard input names a function of this file and its arguments, and gets one line of JSON in reply. The
process stays, so that TensorFlow and Airflow are imported once. For a task, it stands in for Airflow's scheduler: it
keeps what Airflow's database would keep of a task that waits, and resumes the task from that alone.
"""

import asyncio
import contextlib
import io
import json
import os
import pkgutil
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import nighttrain

TRIGGER_TIMEOUT_SECONDS = 600


def command(arguments):
    from nighttrain.cli import invoke

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = invoke(arguments)
    return {"status": status, "out": out.getvalue(), "err": err.getvalue()}


def execute_task(run, operator, arguments, waiting=None, event=None):
    """Execute an operator, or resume one that is `waiting`. The reply has what it returned, or how it now waits."""
    from airflow.sdk import DAG
    from airflow.sdk.exceptions import TaskAwaitingInput, TaskDeferred
    from airflow.sdk.serde import deserialize, serialize

    import nighttrain_airflow

    with DAG(run["dag_id"]):
        task = getattr(nighttrain_airflow, operator)(spec=run["spec"], store=run["store"], **arguments)
    context = _context(run)
    try:
        # Airflow's API server would be sent the request for an approval.
        with mock.patch("airflow.providers.standard.operators.hitl.upsert_hitl_detail"):
            if waiting is None:
                return {"returned": task.execute(context)}
            kwargs = deserialize(waiting["kwargs"]) | {"event": event}
            return {"returned": task.resume_execution(waiting["method"], kwargs, context)}
    except (TaskDeferred, TaskAwaitingInput) as pause:
        waiting = {"method": pause.method_name, "kwargs": serialize(pause.kwargs or {})}
        if isinstance(pause, TaskDeferred):
            classpath, kwargs = pause.trigger.serialize()
            waiting["trigger"] = {"classpath": classpath, "kwargs": serialize(kwargs)}
        return {"waiting": waiting}


def approve(run, waiting, user):
    """Resume the approve task with a user's yes."""
    event = {
        "chosen_options": ["Approve"],
        "params_input": {},
        "responded_at": datetime.now(UTC),
        "responded_by_user": {"id": "1", "name": user},
    }
    return execute_task(run, "ApproveOperator", {}, waiting, event)


def run_trigger(classpath, kwargs):
    """Load a serialized trigger as the triggerer does, and return the payload of its event."""
    from airflow.sdk.serde import deserialize

    trigger = pkgutil.resolve_name(classpath)(**deserialize(kwargs))

    async def first_event():
        return await asyncio.wait_for(anext(trigger.run()), TRIGGER_TIMEOUT_SECONDS)

    return asyncio.run(first_event()).payload


def _context(run):
    dag_run = SimpleNamespace(
        conf={"data_date": run["data_date"]},
        logical_date=None,
        run_after=datetime.fromisoformat(run["run_after"]),
        run_type="manual",
        triggering_user_name="ann",
    )
    task_instance = mock.MagicMock()
    return {
        "run_id": run["run_id"],
        "dag_run": dag_run,
        "ti": task_instance,
        "task_instance": task_instance,
        "outlet_events": mock.MagicMock(),
    }


def main():
    checkout = sys.argv[1]
    assert Path(nighttrain.__file__).is_relative_to(checkout), f"Expected {checkout}, got {nighttrain.__file__}."
    # Airflow logs to standard output, so the replies keep that pipe for themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    functions = {function.__name__: function for function in (command, execute_task, approve, run_trigger)}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            reply = {"value": functions[name](**arguments)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
