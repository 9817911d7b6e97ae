"""The one table outside `tasks/` that knows the kinds of task: their metrics, and the keys that only they take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskKeys:
    metrics: tuple[str, ...]
    own_keys: tuple[str, ...] = ()


TASKS = {
    "classification": TaskKeys(
        metrics=("accuracy", "auc", "pr_auc", "f1", "precision", "recall", "log_loss"),
        own_keys=("evaluate.positive", "evaluate.threshold"),
    ),
    "regression": TaskKeys(metrics=("rmse", "mae", "r2")),
}
