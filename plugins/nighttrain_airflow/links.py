"""The buttons on a task's page."""

from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink
from airflow.sdk.configuration import conf

from nighttrain_airflow.places import report_address


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return report_address(ti_key.dag_id, ti_key.run_id)


class TensorBoardLink(BaseOperatorLink):
    name = "TensorBoard"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        from nighttrain.stages.train import TrainResult

        address = conf.get("nighttrain", "tensorboard_url", fallback="http://127.0.0.1:6006").rstrip("/")
        if not address:
            return ""
        result = operator.record.result if operator.record else None
        logs = result.tensorboard if isinstance(result, TrainResult) else None
        return f"{address}/?runFilter={quote(logs.split('/')[1])}#timeseries" if logs else address


class VertexJobLink(BaseOperatorLink):
    name = "Vertex AI job"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.record.job.link if operator.record and operator.record.job else ""
