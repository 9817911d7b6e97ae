"""The Markdown that Airflow's UI shows as a DAG's documentation and as a request for approval."""

import re
from typing import TYPE_CHECKING

from nighttrain.errors import counted
from nighttrain.spec import Spec
from nighttrain.spec.sections.evaluate import Limit
from nighttrain.spec.sections.push import APPROVAL_DAYS
from nighttrain.spec.tasks import TASK_KEYS

if TYPE_CHECKING:
    from nighttrain.reports.result import Result


def documentation(spec: Spec) -> str:
    data, gate, notify = spec.data, spec.evaluate, spec.report.notify
    vertex, tune = spec.train.vertex, spec.train.tune
    when = [f"`{spec.schedule}` in {spec.timezone}"] if spec.cron else []
    when += [f"after {_code(asset)}" for asset in spec.airflow.assets]
    window = f"the last {counted(data.window_days, 'day')}" if data.window_days else "all days"
    where = f"on Vertex AI in {vertex.region}, {vertex.replicas} x {vertex.machine_type}" if vertex else "on a worker"
    rows = {
        "Runs": ", and ".join(when) or "only when triggered",
        "Data": _code(data.source) + (f", {window} up to the data date" if data.dated else ""),
        "Waits": data.wait_hours and f"up to {data.wait_hours:g} h for {_code(data.ready_file or 'the day')}",
        "Label": data.label and _code(data.label),
        "Model": _code(spec.model.function or spec.model.kind or "") or "the default for the data",
        "Trains": where,
        "Gate": _gate(spec),
        "Slices": ", ".join(_code(part.column) for part in gate.slices),
        "Limits": ", ".join(_limit(metric, limit) for metric, limit in gate.limits.items()),
        "Tunes": tune and f"{tune.count} trials, every {counted(tune.every_days, 'day')}",
        "Own checks": ", ".join(_code(step.name) for step in spec.push.checks),
        "Own actions": ", ".join(_code(step.name) for step in spec.push.actions),
        "TFLite": ", ".join(spec.export.quantization or ["float16, else float32"]),
        "Approval": spec.push.approval and f"needed within {APPROVAL_DAYS} days",
        "Notifies": notify and " and ".join(name for name in ("email", "slack") if getattr(notify, name)),
    }
    table = "\n".join(f"| {name} | {value} |" for name, value in rows.items() if value)
    return (
        f"Retrains a {spec.task} model, and releases it if it passes the gate. The Nighttrain tab has the releases, "
        f"and the tab on each run has its report.\n\n| | |\n|---|---|\n{table}\n\n"
        "A run reads data up to the day before its logical date, unless its form gives a data date. A rejection "
        f"leaves the run green. To change the pipeline, edit {_code(str(spec.file))}."
    )


def _gate(spec: Spec) -> str:
    gate, keys = spec.evaluate, TASK_KEYS[spec.task]
    rule = f"{_code(gate.metric or keys.metrics[0])} must be {gate.require.replace('_', ' ')} than the baseline's"
    rule += "." if gate.tolerance is None else f", with a tolerance of {gate.tolerance:g}."
    return rule if gate.metric else f"{rule} {keys.other_default}".strip()


def _limit(metric: str, limit: Limit) -> str:
    bounds = {"at least": limit.min, "at most": limit.max}
    words = " and ".join(f"{name} {value:g}" for name, value in bounds.items() if value is not None)
    return f"{_code(metric)} {words}"


def approval_request(result: "Result", report: str) -> str:
    paragraphs = [*result.reasons, *(f"Warning: {warning}" for warning in result.warnings)]
    paragraphs += [f"This run was forced by {result.forced_by}."] if result.forced_by else []
    ending = f"[Open the report]({report}). Without an answer in {APPROVAL_DAYS} days, the model is rejected."
    return "\n\n".join([*map(_escape, paragraphs), ending])


def _escape(text: str) -> str:
    """Escape Markdown. The sentences quote values from the data, which must not become links or pictures."""
    return re.sub(r"[][\\`*_<>!#|~$&:@]", r"\\\g<0>", text)


def _code(text: str) -> str:
    return text and "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
