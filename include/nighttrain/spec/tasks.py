"""The metrics, label type and spec keys of each task. This is the only list of tasks outside `tasks/`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TaskKeys:
    metrics: tuple[str, ...]
    """The first one decides by default."""
    label_type: Literal["category", "number", "boxes"]
    label_is_optional: bool = False
    needs_images: bool = False
    takes_several_labels: bool = False
    own_keys: tuple[str, ...] = ()
    """These are keys that only some tasks use. A task that does not list one of them refuses it."""
    other_default: str = ""
    """This sentence says when another metric than the first is the default."""


_CLASSES = ("data.renamed_classes", "data.retired_classes")
_DENSE_LAYERS = ("model.hidden", "model.dropout", "model.quantiles")
_SIGNALS = ("data.audio", "data.sample_rate", "data.clip_seconds", "data.windows")
_BACKBONE = ("model.kind", "model.backbone", "model.weights", "model.pretrained")

TASK_KEYS = {
    "classification": TaskKeys(
        metrics=("accuracy", "auc", "pr_auc", "f1", "precision", "recall", "log_loss", "micro_f1"),
        label_type="category",
        takes_several_labels=True,
        own_keys=(
            "evaluate.positive",
            "evaluate.threshold",
            "train.calibrate",
            "train.class_weights",
            "data.weight",
            "data.label_columns",
            "data.label_separator",
            "data.label",
            "data.with_image",
            *_CLASSES,
            *_SIGNALS,
            *_DENSE_LAYERS,
            *_BACKBONE,
        ),
        other_default="If one class has over 80% of the rows, `pr_auc` decides for two classes, and `f1` for more. "
        "With several labels a row, `micro_f1` decides.",
    ),
    "regression": TaskKeys(
        metrics=("rmse", "mae", "r2"),
        label_type="number",
        own_keys=(
            "data.label",
            "data.weight",
            "data.with_image",
            "train.label_scale",
            *_SIGNALS,
            *_DENSE_LAYERS,
            *_BACKBONE,
        ),
    ),
    "detection": TaskKeys(
        metrics=("map50",),
        label_type="boxes",
        needs_images=True,
        own_keys=("data.annotations", "data.boxes_drawn_on", "export.max_boxes", *_CLASSES, *_BACKBONE),
    ),
    "generation": TaskKeys(
        metrics=("kernel_distance",),
        label_type="category",
        label_is_optional=True,
        needs_images=True,
        own_keys=("data.label", *_CLASSES),
    ),
}


def keys_of_other_tasks(task: str) -> set[str]:
    """Return the keys that some task uses, but this one does not."""
    task_specific = {key for keys in TASK_KEYS.values() for key in keys.own_keys}
    return task_specific - set(TASK_KEYS[task].own_keys)
