"""Comparing the run's columns with the baseline's, and checking whether the newest data is late."""

from collections.abc import Iterator
from datetime import date

from nighttrain.errors import counted, listing, quote
from nighttrain.features.date.timezones import DAY
from nighttrain.features.schema import NO_LABEL
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.validation.findings import Finding


def schema_changes(examples: ExamplesSummary, baseline: ExamplesSummary, name: str) -> Iterator[Finding]:
    now, before = examples.columns, baseline.columns
    used_before = {column.name for column in before.features}
    added = [column.name for column in now.features if column.name not in used_before]
    for column in (*before.features, before.label):
        current, advice = now.column(column.name), ""
        if column == before.label and now.label.name != column.name:
            problem = f"predicts {quote(column.name)}, and the label is now {quote(now.label.name)}"
            if not (now.labelled and before.labelled):
                problem = "has classes, and the data now has none" if before.labelled else "has no classes"
        elif column == NO_LABEL:
            continue
        elif current is None:
            problem = f"needs the column {quote(column.name)}, which is now missing"
            advice = (
                " If it has been retired, add it to data.drop. Apps then keep working, and the model ignores it. If it "
                "has been renamed, also name the new column in data.add."
            )
        elif current.type != column.type:
            problem = f"reads {quote(column.name)} as a {column.type}, and it is now a {current.type}"
        else:
            continue
        yield Finding(
            kind="changed", message=f"The baseline ({name}) {problem}, so the two cannot be compared.{advice}"
        )
    if added:
        yield Finding(
            kind="advice",
            message=f"These columns are new since the baseline, and are used as features: {listing(added)}.",
        )


def lateness(examples: ExamplesSummary, last_day: date) -> Iterator[Finding]:
    newest = max(examples.recent, default=last_day)
    timeline = examples.columns.timeline
    step_days = timeline.frequency.length / DAY if timeline else 1
    # A weekly or monthly row may bear the date on which its period began, and come when that has ended.
    if (last_day - newest).days >= (2 * step_days if step_days > 1 else 1):
        message = (
            f"There are no rows for {last_day}. The newest are from {newest}, "
            f"{counted((last_day - newest).days, 'day')} earlier. If that day's data is late, run again when it has "
            "arrived."
        )
        yield Finding(kind="late", message=message)
