"""`tfx_run.py TABLE_FOLDER FOLDER` runs the TFX pipeline, and prints what its own records say of that run."""

import json
import os
import sys

import tensorflow_model_analysis as tfma
from ml_metadata.metadata_store import MetadataStore
from tfx import v1 as tfx
from tfx_pipeline import pipeline

STAGES = {
    "CsvExampleGen": "ingest",
    **dict.fromkeys(["StatisticsGen", "SchemaGen", "ExampleValidator"], "validate"),
    **dict.fromkeys(["Transform", "Trainer"], "train"),
    **dict.fromkeys(["Resolver", "Evaluator"], "evaluate"),
    "Pusher": "push",
}


def newest(records, kind):
    return max(records.get_artifacts_by_type(kind), key=lambda artifact: artifact.id)


def accuracy(evaluation):
    overall = next(found for found in tfma.load_metrics(evaluation) if not found.slice_key.single_slice_keys)
    for entry in overall.metric_keys_and_values:
        if entry.key.name == "binary_accuracy" and entry.key.model_name != "baseline" and not entry.key.is_diff:
            return entry.value.double_value.value
    return None


if __name__ == "__main__":
    result = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # TFX's own programs print too.
    described = pipeline(*sys.argv[1:])
    tfx.orchestration.LocalDagRunner().run(described)

    records = MetadataStore(described.metadata_connection_config)
    stages = {stage: {"seconds": 0} for stage in STAGES.values()}
    for execution in sorted(records.get_executions(), key=lambda execution: execution.id)[-len(STAGES) :]:
        component = records.get_execution_types_by_id([execution.type_id])[0].name.rpartition(".")[2]
        milliseconds = execution.last_update_time_since_epoch - execution.create_time_since_epoch
        stages[STAGES[component]]["seconds"] += milliseconds / 1000
    verdict = newest(records, "ModelBlessing").custom_properties
    outcome = "pushed" if verdict["blessed"].int_value else "rejected"
    metrics = {"candidate": {"accuracy": accuracy(newest(records, "ModelEvaluation").uri)}}
    json.dump(
        {"outcome": outcome, "baseline": "baseline_model" in verdict, "metrics": metrics, "stages": stages}, result
    )
    result.flush()
