"""The spec's keys, with their defaults and the values that they accept."""

import json

import nighttrain

MINIMAL_SPEC = {"name": "churn", "task": "classification", "data": {"source": "data.csv", "label": "left"}}
BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
METRICS = {
    "classification": ["accuracy", "auc", "pr_auc", "f1", "precision", "recall", "log_loss"],
    "regression": ["rmse", "mae", "r2"],
    "detection": ["map50"],
    "generation": ["kernel_distance"],
}
# The JSON schema does not show these, since validators accept them. Each is tried on top of the minimal spec.
SPELLINGS = [
    *(
        {"task": task, "data": {"source": "data"}, "evaluate": {"metric": metric}}
        for task, metrics in METRICS.items()
        for metric in metrics
    ),
    {"data": {"source": "data.csv", "drop": "id"}},
    {"data": {"source": "data.csv", "separator": "tab"}},
    {"data": {"source": "days/{date:%Y/%m/%d}/*.csv"}},
    {"data": {"source": "example:digits"}},
    {"data": {"source": "warehouse:rows_of_day"}},
    {"train": None},
    {"evaluate": {"slices": "plan"}},
    {"evaluate": {"threshold": 0.3}},
    {"export": {"quantization": "INT8"}},
    {"push": {"checks": "steps:small_enough"}},
    {"push": {"vertex_registry": True}, "train": {"vertex": {"project": "p", "region": "us-central1", "image": "i"}}},
]


def spec_facts():
    schema = type(nighttrain.Pipeline(MINIMAL_SPEC).spec).model_json_schema()
    yield from _schema_facts("", schema, schema["$defs"])
    for keys in SPELLINGS:
        try:
            nighttrain.Pipeline(MINIMAL_SPEC | keys)
        except nighttrain.SpecError:
            continue
        yield f"spec accepts {json.dumps(keys)}"


def _schema_facts(key, schema, definitions):
    subject = f"spec {key}".strip()
    if "$ref" in schema:
        yield from _schema_facts(key, definitions[schema["$ref"].rpartition("/")[2]], definitions)
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from _schema_facts(key, choice, definitions)
    elif "properties" in schema:
        yield f"{subject} requires {', '.join(sorted(schema.get('required', []))) or 'no key'}"
        for name, child in schema["properties"].items():
            child_key = f"{key}.{name}".lstrip(".")
            # A section's default is that of each of its keys, and gains an entry with every new key.
            if "default" in child and not isinstance(child["default"], dict):
                yield f"spec {child_key} has the default {json.dumps(child['default'])}"
            yield from _schema_facts(child_key, child, definitions)
    elif "enum" in schema:
        for value in schema["enum"]:
            yield f"{subject} accepts {json.dumps(value)}"
    else:
        bounds = [f"{sign} {schema[name]}" for name, sign in BOUNDS.items() if name in schema]
        yield " ".join([subject, "accepts", schema.get("format") or schema.get("type", "anything"), *bounds])
        for item in [*schema.get("prefixItems", []), schema.get("items")]:
            if item:
                yield from _schema_facts(f"{key}[]", item, definitions)
        if isinstance(values := schema.get("additionalProperties"), dict):
            yield from _schema_facts(f"{key}.*", values, definitions)
