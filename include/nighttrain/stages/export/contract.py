"""A candidate keeps the baseline's contract, unless a person has asked for a new one."""

from nighttrain.features.schema import fold
from nighttrain.releases.contract import Contract
from nighttrain.releases.release import Release
from nighttrain.stages.base.context import StageContext
from nighttrain.validation.schema_file import load_reviewed

_KEYS_THAT_SET_THE_CONTRACT = (
    "task",
    "data.add",
    "data.audio",
    "data.clip_seconds",
    "data.drop",
    "data.image_size",
    "data.images",
    "data.label",
    "data.label_columns",
    "data.label_separator",
    "data.pixel_range",
    "data.renamed_classes",
    "data.retired_classes",
    "data.sample_rate",
    "data.text_bytes",
    "data.types",
    "data.windows",
    "data.with_image",
    "forecast",
    "timezone",
    "model.backbone",
    "model.function",
    "model.kind",
    "train.class_weights",
    "evaluate.metric",
    "evaluate.threshold",
    "export.max_boxes",
    "export.platforms",
)


def check_contract(context: StageContext, contract: Contract) -> tuple[list[str], list[str]]:
    """Return the reasons to reject a candidate with this contract, and the warnings if it is released."""
    baseline = context.baseline
    changes = " ".join(contract.changes_from(baseline.manifest.contract)) if baseline else ""
    if not baseline or not changes:
        return [], []
    old_number = context.history.contract_of(baseline)
    if context.force or baseline.manifest.model.adapter or _was_asked_for(context, baseline):
        number = context.history.contract_number(contract)
        return [], [
            f"This model has contract {number}, and release {baseline.version} has contract {old_number}. Apps that "
            f"were written for contract {old_number} cannot run it. What the app must change: {changes}"
        ]
    return [
        f"The candidate would break the apps that run release {baseline.version} (contract {old_number}), and no "
        f"setting asks for a new contract. What they would have to change: {changes}",
        "To begin a new contract, run once with --force (in Airflow, set force).",
    ], []


def _was_asked_for(context: StageContext, baseline: Release) -> bool:
    changed_keys = baseline.manifest.lineage.changed_settings(context.spec)
    return any(map(_sets_the_contract, changed_keys)) or _adds_only_named_columns(context, baseline)


def _sets_the_contract(key: str) -> bool:
    return any(key == setting or key.startswith(f"{setting}.") for setting in _KEYS_THAT_SET_THE_CONTRACT)


def _adds_only_named_columns(context: StageContext, baseline: Release) -> bool:
    """A column may have been asked for some nights before it first appeared in the data."""
    reviewed = load_reviewed(context.spec)
    named = [*context.spec.data.add, *(column.name for column in (reviewed.as_schema().features if reviewed else ()))]
    now, before = (
        {fold(item.column) for item in model.signature.all_inputs}
        for model in (context.model.summary, baseline.manifest.model)
    )
    added = now - before
    return bool(added) and before.issubset(now) and added.issubset(map(fold, named))
