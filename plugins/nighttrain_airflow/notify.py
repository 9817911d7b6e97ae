"""Sending a run's outcome by email or Slack, through Airflow's own notifiers."""

import html
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from airflow.sdk import Context

from nighttrain.errors import SpecError, StageError, counted
from nighttrain.spec import Spec
from nighttrain.spec.sections.operations import Notify
from nighttrain.store import fingerprint
from nighttrain_airflow.places import report_address, run_address

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run
    from nighttrain.reports.result import Result

log = logging.getLogger(__name__)

_MAX_WARNINGS = 5


@dataclass(frozen=True)
class Message:
    subject: str
    lines: Sequence[str]
    links: Mapping[str, str]
    """The addresses, by their labels."""


def send_message(spec: Spec, run: "Run", result: "Result", context: Context) -> None:
    """Send a message about a chosen outcome, a crash, a stale release or a drop. Each channel gets it only once."""
    if result.experiment:
        return
    notify = spec.report.notify
    stale = _staleness(run, notify.stale_days + spec.data.label_delay_days) if notify else None
    has_dropped = bool(result.live and result.live.dropped)
    if not notify or not (stale or has_dropped or result.outcome in (*notify.outcomes, "failed")):
        return
    lines = run.record.results["monitor"].warnings[:1] if has_dropped else []
    lines += [stale] if stale else []
    lines += result.reasons
    lines += [f"Warning: {warning}" for warning in result.warnings[:_MAX_WARNINGS] if warning not in lines]
    alarms = (" (stale)" if stale else "") + (" (the live score has dropped)" if has_dropped else "")
    message = Message(
        subject=f"{spec.name}, {result.data_date or 'no date'}: {result.headline}{alarms}",
        lines=lines,
        links=_links(context),
    )
    problems = []
    for name, send in _CHANNELS.items():
        sent = f"{run.record.key}/sent/{name}-{fingerprint(run.record.started, message.subject)[:8]}"
        if getattr(notify, name) and run.store.read(sent) is None:
            try:
                send(notify, message, context)
            except Exception as error:  # A failure on one channel must not stop the other.
                problems.append(f"The {name} message was not sent: {type(error).__name__}: {error}")
            else:
                run.store.create(sent, b"")
                log.info("Sent the %s message.", name)
    if problems:
        raise StageError("\n".join(problems))


def send_alarm(spec: Spec, error: Exception, context: Context) -> None:
    """Send a message about a run whose store cannot even be read."""
    message = Message(f"{spec.name}: Failed, and has no report", [str(error)], _links(context))
    for name, send in _CHANNELS.items():
        if spec.report.notify and getattr(spec.report.notify, name):
            try:
                send(spec.report.notify, message, context)
            except Exception:
                log.exception("The %s message was not sent.", name)


def _links(context: Context) -> dict[str, str]:
    run = context["dag"].dag_id, context["run_id"]
    return {"Open the report": report_address(*run), "Open the run in Airflow": run_address(*run)}


def _staleness(run: "Run", max_days: int) -> str | None:
    """Say how old a stale release is. With undated data, a release is fresh while each run trains the same model."""
    from nighttrain.releases.history import History

    current, day = History.read(run.store).current, run.record.data_date
    if not (current and day):
        return None
    if run.outcome == "unchanged" and not current.manifest.newest_row:
        return None
    age = (day - current.data_ends).days
    return f"Release {current.version} is stale: its data is {counted(age, 'day')} old." if age > max_days else None


# `notify` is called directly: calling the notifier would render the text, with its cells of data, as a template.
def _email(notify: Notify, message: Message, context: Context) -> None:
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier

    body = "".join(f'<p style="white-space: pre-wrap">{html.escape(line)}</p>\n' for line in message.lines)
    body += "".join(f'<p><a href="{html.escape(link)}">{label}</a></p>\n' for label, link in message.links.items())
    SmtpNotifier(
        list(notify.email), subject=message.subject, html_content=body, smtp_conn_id=notify.smtp_conn_id
    ).notify(context)


def _slack(notify: Notify, message: Message, context: Context) -> None:
    try:
        from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
    except ImportError:
        raise SpecError("report.notify.slack needs apache-airflow-providers-slack. Install it.") from None

    assert notify.slack
    text = html.escape("\n".join([f"*{message.subject}*", *message.lines])[:3000], quote=False)
    text += "".join(f"\n<{link}|{label}>" for label, link in message.links.items())
    SlackWebhookNotifier(slack_webhook_conn_id=notify.slack, text=text).notify(context)


_CHANNELS: dict[str, Callable[[Notify, Message, Context], None]] = {"email": _email, "slack": _slack}
