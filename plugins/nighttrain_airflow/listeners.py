"""What the scheduler does at its start, and the API server when a person marks a run or a task as failed.

Airflow skips the remaining tasks of such a run, and leaves its state open while a teardown task such as `report` has
yet to run. A run whose last tasks were skipped then turns green. So they are marked as `upstream_failed` instead.

Every Airflow process loads this module, so the database's models are imported only when they are needed.
"""

from typing import Any

from airflow.listeners import hookimpl

ENDED_BY = "nighttrain_ended_by"
"""The key of the XCom in which a failed task names who failed it. Airflow deletes it when the task runs again."""

# The scheduler and the workers call the same hooks. Only this part of the message shows that a person acted.
_BY_HAND = "manually set"
_EVENTS_OF_ONE_RUN = ("patch_dag_run", "patch_task_instance", "patch_task_group_instances")
_BULK_EVENTS = ("bulk_dag_runs", "bulk_task_instances")


@hookimpl
def on_starting(component: object) -> None:
    """The LocalExecutor forks its tasks from the scheduler, so they inherit what that has imported.

    Each task calls this too, and is no job. A job does not yet know its type, so any job with the setting imports.
    """
    from airflow.sdk.configuration import conf

    if hasattr(component, "job_type") and conf.getboolean("nighttrain", "preload", fallback=False):
        from nighttrain.pipeline import preload_for_forks

        preload_for_forks()


@hookimpl
def on_dag_run_failed(dag_run: Any, msg: str) -> None:
    if _BY_HAND not in msg or dag_run.state not in ("queued", "running"):
        return
    from sqlalchemy.orm import object_session

    session = object_session(dag_run)
    if not _has_report_task(dag_run, session):
        return
    tasks = dag_run.get_task_instances(session=session)
    skipped = [task for task in tasks if task.state == "skipped"]
    for task in skipped:
        task.set_state("upstream_failed", session=session)
    failed = [task for task in tasks if task.state == "failed"]
    if skipped and not failed:  # No task was running, so the next one is failed in its place.
        failed = [max(skipped, key=lambda task: task.priority_weight)]
        failed[0].set_state("failed", session=session)
    for task in failed:
        _record_the_user(task, session)
    if any(task.state == "running" for task in tasks):  # Only the report is left, and it ends by itself.
        dag_run.set_state("failed")


@hookimpl
def on_task_instance_failed(previous_state: object, task_instance: Any, error: object) -> None:
    if not (isinstance(error, str) and _BY_HAND in error):
        return
    from sqlalchemy.orm import object_session

    session = object_session(task_instance)
    if _has_report_task(task_instance.dag_run, session):
        _record_the_user(task_instance, session)


def _has_report_task(dag_run: Any, session: Any) -> bool:
    """Tell whether the run is Nighttrain's. The runs of other DAGs are left as Airflow made them."""
    from airflow.models.serialized_dag import SerializedDagModel

    stored = SerializedDagModel.get(dag_run.dag_id, session=session)
    tasks = stored.dag.tasks if stored else ()
    return any(task.is_teardown and {"spec", "pipeline"} <= set(task.template_fields) for task in tasks)


def _record_the_user(task: Any, session: Any) -> None:
    """Take the user's name from the audit log, to which Airflow adds each request before it acts on it."""
    from airflow.models.log import Log
    from airflow.models.xcom import XComModel
    from sqlalchemy import select

    of_this_run = Log.event.in_(_EVENTS_OF_ONE_RUN) & (Log.dag_id == task.dag_id) & (Log.run_id == task.run_id)
    in_bulk = Log.event.in_(_BULK_EVENTS) & Log.dag_id.in_([task.dag_id, "~"])
    user = session.scalar(select(Log.owner).where(of_this_run | in_bulk).order_by(Log.id.desc()).limit(1))
    XComModel.set(
        ENDED_BY,
        user or "unknown",
        dag_id=task.dag_id,
        task_id=task.task_id,
        run_id=task.run_id,
        map_index=task.map_index,
        serialize=False,
        session=session,
    )
