"""`tfx_run.py TABLE_FOLDER FOLDER` runs the TFX pipeline, and prints what its own records say of that run."""

import json
import os
import sys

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
    verdict = max(records.get_artifacts_by_type("ModelBlessing"), key=lambda artifact: artifact.id).custom_properties
    outcome = "pushed" if verdict["blessed"].int_value else "rejected"
    print(json.dumps({"outcome": outcome, "baseline": "baseline_model" in verdict, "stages": stages}), file=result)
    result.flush()
