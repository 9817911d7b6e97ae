"""A DAG run's conf. Whoever may trigger a run must not thereby run code or reach other files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Param

from nighttrain.errors import SpecError, listing, quote, suggestion

SETTABLE = (
    "train.epochs",
    "train.batch_size",
    "train.learning_rate",
    "train.patience",
    "train.seed",
    "data.window_days",
    "export.quantization",
)


def params() -> dict[str, Param]:
    """The fields of the trigger and backfill forms."""
    return {
        "data_date": Param(
            None,
            type=["null", "string"],
            format="date",
            title="Data date",
            description="The last day of data to read. Default: the day before the logical date. Not for backfills.",
        ),
        "set": Param(
            {},
            type=["null", "object"],
            title="Settings for this run",
            description=f'As in {{"train.epochs": 5}}. The keys allowed are {", ".join(SETTABLE)}.',
        ),
        "force": Param(
            False,
            type="boolean",
            title="Force",
            description=(
                "Turn differences from the baseline (schema, drift, score) into warnings. Recorded with your name."
            ),
        ),
    }


@dataclass(frozen=True)
class Conf:
    data_date: object
    overrides: dict[str, Any]
    force: bool


def read_conf(conf: Mapping[str, Any], declared: Mapping[str, Any], is_backfill: bool) -> Conf:
    """`declared` is the DAG's params, among which a hand-wired DAG may have its own."""
    known = list(dict.fromkeys([*params(), *declared]))
    for key in conf:
        if key not in known:
            raise SpecError(
                f"The run's conf has {quote(key)}, and its keys are {listing(known)}.{suggestion(key, known)}"
            )
    overrides, force = conf.get("set") or {}, conf.get("force") or False
    if not isinstance(overrides, dict):
        raise SpecError(f'The conf\'s set must be a mapping such as {{"train.epochs": 5}}, and is {quote(overrides)}.')
    for key in overrides:
        if key not in SETTABLE:
            raise SpecError(
                f"The conf cannot set {quote(key)}. It can set {listing(SETTABLE)}; change anything else in the spec."
            )
    if not isinstance(force, bool):
        raise SpecError(f"The conf's force must be true or false, and is {quote(force)}.")
    if is_backfill and conf.get("data_date"):
        raise SpecError(
            "A backfill's conf cannot have data_date: each of its runs reads the day before its own date. Remove it."
        )
    return Conf(conf.get("data_date"), overrides, force)
