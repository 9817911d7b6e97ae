"""The TFX pipeline that does what table.yaml asks for, but for TFLite. It runs in TFX's own environment."""

import os
from pathlib import Path

import tensorflow_model_analysis as tfma
from tfx import v1 as tfx

MODULE = str(Path(__file__).with_name("tfx_model.py"))
BEAM = [
    "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",  # The default one downloads a program.
    "--direct_running_mode=multi_processing",
    f"--direct_num_workers={len(os.sched_getaffinity(0))}",
]


def gate():
    not_worse = tfma.MetricThreshold(
        value_threshold={"lower_bound": {"value": 0.5}},
        change_threshold={"direction": tfma.MetricDirection.HIGHER_IS_BETTER, "absolute": {"value": -0.02}},
    )
    metrics = [{"class_name": "BinaryAccuracy", "threshold": not_worse}, {"class_name": "AUC"}]
    return tfma.EvalConfig(
        model_specs=[{"signature_name": "serving_default", "label_key": "label"}],
        slicing_specs=[{}, {"feature_keys": ["c0"]}, {"feature_keys": ["c1"]}],
        metrics_specs=[{"metrics": metrics}],
    )


def pipeline(table, folder):
    make, artifacts = tfx.components, tfx.types.standard_artifacts
    ingest = make.CsvExampleGen(table)
    examples = ingest.outputs["examples"]
    statistics = make.StatisticsGen(examples)
    infer = make.SchemaGen(statistics.outputs["statistics"])
    schema = infer.outputs["schema"]
    validate = make.ExampleValidator(statistics.outputs["statistics"], schema)
    transform = make.Transform(examples, schema, MODULE, disable_statistics=True)
    train = make.Trainer(
        transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        schema=schema,
        module_file=MODULE,
    )
    baseline = tfx.dsl.Resolver(
        tfx.dsl.experimental.LatestBlessedModelStrategy,
        model=tfx.dsl.Channel(artifacts.Model),
        model_blessing=tfx.dsl.Channel(artifacts.ModelBlessing),
    )
    evaluate = make.Evaluator(examples, train.outputs["model"], baseline.outputs["model"], eval_config=gate())
    destination = tfx.proto.PushDestination(filesystem={"base_directory": f"{folder}/serving"})
    push = make.Pusher(train.outputs["model"], evaluate.outputs["blessing"], push_destination=destination)
    return tfx.dsl.Pipeline(
        pipeline_name="table",
        pipeline_root=f"{folder}/artifacts",
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(f"{folder}/runs.db"),
        components=[ingest, statistics, infer, validate, transform, train, baseline, evaluate, push],
        beam_pipeline_args=BEAM,
    )
