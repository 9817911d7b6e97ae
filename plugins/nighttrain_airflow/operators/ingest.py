"""The first tasks of a run. They read its conf, work out its data date, and wait for late data."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from nighttrain.cloud import Access
from nighttrain.errors import DataError, SpecError, counted
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.dates import data_date
from nighttrain_airflow.conf import Conf, read_conf
from nighttrain_airflow.operators.base import PipelineOperator, StageOperator
from nighttrain_airflow.triggers import DataArrivalTrigger

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run


class _FirstTaskOperator(PipelineOperator):
    """
    :param poll_interval: The longest time between two checks for late data, in seconds.
    """

    def __init__(self, *, poll_interval: float = 60, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.poll_interval = poll_interval

    def data_came(self, context: Context, event: object) -> Any:
        """Resume after the wait. If an error ended the wait, it is raised again here and recorded."""
        return self.execute(context)

    def _read_request(self, context: Context) -> tuple[Spec, date, Conf]:
        """Return the run's spec, data date and conf. If its data has not arrived yet, defer the task instead."""
        from nighttrain.pipeline.preflight import check_setup, check_shared_store

        store, _ = self._open_store(context)
        dag_run = context["dag_run"]
        due = dag_run.logical_date or dag_run.run_after
        try:
            conf = read_conf(dag_run.conf or {}, self.dag.params, is_backfill=dag_run.run_type == "backfill")
            spec = load_spec(self.spec, conf.overrides)
            day = data_date(spec, conf.data_date, due)
            check_shared_store(store)
            check_setup(spec, store)
            self._wait_for_data(spec, day, due, store.access)
        except (SpecError, DataError) as error:
            self._start_run(context).fail("ingest", error)
            raise
        return spec, day, conf

    def _wait_for_data(self, spec: Spec, day: date, due: datetime, access: Access) -> None:
        """Defer the task until the data arrives or `data.wait_hours` have passed.

        The hours count from when the run was due, so a backfill of days long past does not wait.
        """
        from nighttrain.ingest.sources.arrival import awaited, has_arrived

        deadline = due + timedelta(hours=spec.data.wait_hours or 0)
        if not spec.data.wait_hours or datetime.now(UTC) >= deadline:
            return
        pattern = awaited(spec, day)
        is_ready_file = bool(spec.data.ready_file)
        if has_arrived(pattern, is_ready_file, access):
            return
        self.log.info("Waiting for %s until %s.", pattern, f"{deadline:%Y-%m-%d %H:%M %Z}")
        if spec.airflow.deferrable:
            trigger = DataArrivalTrigger(
                pattern=pattern,
                is_ready_file=is_ready_file,
                deadline=deadline,
                poll_interval=self.poll_interval,
                **self._cloud_arguments,
            )
            self.defer(trigger=trigger, method_name="data_came")
        while (left := deadline - datetime.now(UTC)) > timedelta() and not has_arrived(pattern, is_ready_file, access):
            time.sleep(min(left.total_seconds(), self.poll_interval))


class IngestOperator(_FirstTaskOperator, StageOperator):
    """Starts the run, chooses its data date and its baseline, and writes the data as TFRecords."""

    stage = "ingest"

    def _get_run(self, context: Context) -> "Run":
        _, day, conf = self._read_request(context)
        forced_by = (context["dag_run"].triggering_user_name or "unknown") if conf.force else None
        return self._start_run(context, day, overrides=conf.overrides, forced_by=forced_by)


class IngestShareOperator(_FirstTaskOperator):
    """Writes a share of the partitions, which `ingest` then finds stored. Use it as a mapped task.

    Example::

        IngestShareOperator.partial(task_id="partitions", spec=SPEC, shares=8).expand(share=list(range(8)))

    :param share: The number of this task's share, from 0 to `shares` - 1.
    :param shares: The number of tasks that share the partitions.
    """

    stage = "partitions"

    def __init__(self, *, share: int, shares: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share
        self.shares = shares

    def execute(self, context: Context) -> int | None:
        """Return how many partitions it wrote."""
        from nighttrain.ingest.sources.arrival import require_ready
        from nighttrain.releases.history import History
        from nighttrain.stages.ingest import ingest_share

        with self._handling_errors():
            spec, day, _ = self._read_request(context)
            store, _ = self._open_store(context)
            try:
                require_ready(spec, day, store.access)
                written = ingest_share(spec, store, day, History.read(store).baseline(day), self.share, self.shares)
            except (SpecError, DataError) as error:
                self.log.warning("%s", error)  # Ingest will raise the same error, and record it.
                return None
        self.log.info("Wrote %s.", counted(written, "partition"))
        return written
