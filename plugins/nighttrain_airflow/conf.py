"""Reading a DAG run's conf. It must not let someone who may trigger a run also run code or reach other files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from airflow.sdk import Param
from airflow.sdk.definitions.param import ParamsDict

from nighttrain.errors import SpecError, listing, quote, suggestion
from nighttrain.spec.sections.export import Quantization
from nighttrain.store.run_keys import check_experiment_name

_param = partial(Param, source="dag")
# Airflow's backfill form drops all values unless this box is ticked, and it has the same fields as the trigger form.
_IN_A_BACKFILL = 'In a backfill, also tick "Override parameters on existing runs" above.'
_SECTION = 'Settings for this run only (in a backfill, tick "Override parameters" above)'
_POSITIVE_INTEGER = {"type": ["null", "integer"], "minimum": 1}
# Airflow's field for a number drops the "e-" of 1e-7 as it is typed. These types and examples give a field for text.
_NUMBER_AS_TEXT = {"type": ["null", "string", "number"], "examples": ["0.003", "1e-4"]}
# These limits are not in the fields' schemas, because the form would silently change a larger value into the limit.
_LARGEST = {"train.learning_rate": 1, "train.epochs": 100_000, "train.patience": 100_000, "train.batch_size": 1_000_000}
# Each field of the form, with the key of the spec that it overrides, its type and its description.
_FIELDS: dict[str, tuple[str, dict[str, Any], str]] = {
    "epochs": ("train.epochs", _POSITIVE_INTEGER, "The maximum number of epochs."),
    "batch_size": ("train.batch_size", _POSITIVE_INTEGER, "The number of rows in a batch."),
    "learning_rate": ("train.learning_rate", _NUMBER_AS_TEXT, "The initial learning rate, such as 0.003 or 1e-4."),
    "patience": ("train.patience", _POSITIVE_INTEGER, "Training stops after this many epochs without improvement."),
    "seed": ("train.seed", _POSITIVE_INTEGER | {"minimum": 0}, "The same seed and data give the same model."),
    "window_days": ("data.window_days", _POSITIVE_INTEGER, "The number of days of data to read."),
    "quantization": (
        "export.quantization",
        {"type": ["null", "array"], "examples": list(get_args(Quantization))},
        "The TFLite variants to make.",
    ),
}
SETTABLE = tuple(key for key, _, _ in _FIELDS.values())


def params() -> dict[str, Param]:
    """Return the fields of the trigger and backfill forms."""
    return {
        "data_date": _param(
            None,
            type=["null", "string"],
            format="date",
            title="Data date (single runs only)",
            description=(
                "The last day of data to read. Default: the day before the logical date. Leave it empty in a backfill, "
                "where each run reads up to the day before its own date."
            ),
        ),
        "force": _param(
            False,
            type="boolean",
            title="Force",
            description=(
                "Turn differences from the baseline (schema, drift, score) into warnings. Recorded with your name. "
                + _IN_A_BACKFILL
            ),
        ),
        "experiment": _param(
            None,
            type=["null", "string"],
            title="Experiment",
            section=_SECTION,
            description="Give a name to try the settings below. The run gets its verdict, and releases nothing.",
        ),
        **{
            name: _param(None, f"{description} Leave it empty to use the spec.", title=key, section=_SECTION, **schema)
            for name, (key, schema, description) in _FIELDS.items()
        },
        "set": _param(
            {},
            type=["null", "object"],
            title="The same, as JSON",
            description='As in {"train.epochs": 5}. Only the keys above are allowed.',
            section=_SECTION,
        ),
    }


@dataclass(frozen=True)
class Conf:
    data_date: object
    overrides: dict[str, Any]
    force: bool


def experiment_in(conf: Mapping[str, Any] | None, declared: ParamsDict) -> str | None:
    """Return the name of the experiment that a conf asks for, or None if it gives no valid one. It never raises."""
    name = _asked_experiment(conf or {}, declared)
    try:
        check_experiment_name(name)
    except SpecError:
        return None
    return name


def read_conf(conf: Mapping[str, Any], declared: ParamsDict, is_backfill: bool) -> Conf:
    """Check a run's conf. `declared` holds the DAG's params, to which a hand-wired DAG may have added its own."""
    known = list(dict.fromkeys([*params(), *declared]))
    for key in conf:
        if key not in known:
            raise SpecError(
                f"The run's conf has the unknown key {quote(key)}. "
                f"The valid keys are {listing(known)}.{suggestion(key, known)}"
            )
    overrides = conf.get("set") or {}
    force = conf.get("force") or False
    if not isinstance(overrides, dict):
        raise SpecError(
            f'In the conf, "set" must be a mapping such as {{"train.epochs": 5}}, but it is {quote(overrides)}.'
        )
    for key in overrides:
        if key not in SETTABLE:
            raise SpecError(
                f"The conf cannot set {quote(key)}. It can set {listing(SETTABLE)}; change anything else in the spec."
            )
    dags_own_params = _own_params(declared)
    fields = {key: conf.get(name) for name, (key, _, _) in _FIELDS.items() if name not in dags_own_params}
    overrides = {key: value for key, value in fields.items() if value not in (None, "", [])} | overrides
    overrides = {key: _checked_number(key, value) if key in _LARGEST else value for key, value in overrides.items()}
    if not isinstance(force, bool):
        raise SpecError(f'In the conf, "force" must be true or false, but it is {quote(force)}.')
    if is_backfill and conf.get("data_date"):
        raise SpecError(
            "A backfill's conf cannot have data_date: each of its runs reads the day before its own date. Remove it."
        )
    experiment = _asked_experiment(conf, declared)
    if experiment is not None:
        check_experiment_name(experiment)
        if is_backfill:
            raise SpecError("A backfill cannot be an experiment. Trigger one run, or use `nighttrain backtest`.")
    return Conf(conf.get("data_date"), overrides, force)


def _own_params(declared: ParamsDict) -> list[str]:
    """Return the params that a hand-wired DAG has added. One with the name of a field keeps the DAG's meaning."""
    return [name for name in declared if declared.get_param(name).schema.get("section") != _SECTION]


def _asked_experiment(conf: Mapping[str, Any], declared: ParamsDict) -> Any:
    name = conf.get("experiment")
    return None if name == "" or "experiment" in _own_params(declared) else name


def _checked_number(key: str, value: object) -> object:
    """Refuse a value that is too large to be meant, and read one that came as text. The spec checks the rest."""
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        number = float(value)  # type: ignore[arg-type]
        if 0 <= number <= _LARGEST[key]:
            return number if isinstance(value, str) else value
    raise SpecError(
        f"In the conf, {key} must be a number that is not negative and at most {_LARGEST[key]:,}, but it is "
        f"{quote(value)}. Trigger a new run with another value, or set it in the spec."
    )
