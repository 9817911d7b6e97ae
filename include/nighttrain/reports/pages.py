"""The report of a run and that of a backtest, each as one self-contained HTML file."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from html import escape

from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.releases.contract import Contract
from nighttrain.releases.history import History
from nighttrain.releases.release import StepRun
from nighttrain.reports import charts
from nighttrain.reports.backtest import Backtest
from nighttrain.reports.charts import Mark, Point, Series
from nighttrain.reports.lead import lead_of
from nighttrain.reports.rendering import render
from nighttrain.reports.result import Outcome, Result
from nighttrain.spec.sections.checks import NOT_MONITORED
from nighttrain.store import Record
from nighttrain.tasks.base.details import Chart, Picture, ReportTable
from nighttrain.tasks.registry import reporting_of
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.tuning import Tuning
from nighttrain.validation.findings import Findings

_WITHDRAWAL = 'id="withdrawal"'


@dataclass(frozen=True)
class Summaries:
    """The summaries of the stages that finished."""

    ingest: ExamplesSummary | None = None
    validate: Findings | None = None
    train: ModelSummary | None = None
    evaluate: Evaluation | None = None
    export: Exported | None = None
    tune: Tuning | None = None
    steps: Sequence[StepRun] = ()


class Night(Record):
    """One run, as the history shows it."""

    run_id: str
    started: datetime
    kind: str | None = None
    approved_by: str | None = None
    ended_by: str | None = None
    data_date: date | None
    """It is None if the run was stopped before its date could be settled."""
    outcome: Outcome
    headline: str
    reason: str
    metric: str | None
    value: float | None
    link: str
    release: int | None = None
    """The release that the run made or left unchanged."""


def run_page(result: Result, summaries: Summaries, history: History | None) -> str:
    """Render a run's report. `history` is None if the release log cannot be read."""
    details = list(summaries.evaluate.details) if summaries.evaluate else []
    if summaries.train and summaries.train.history:
        details += _curves(summaries.train)
    model, exported = summaries.train, summaries.export
    return render(
        "run.html",
        result=result,
        summaries=summaries,
        lead=lead_of(result, summaries.evaluate.verdict if summaries.evaluate else None, history),
        charts=charts,
        not_monitored=NOT_MONITORED if summaries.ingest and not result.newest_row else None,
        contract=Contract.of(model, exported.portable) if model and exported else None,
        tables=[detail for detail in details if isinstance(detail, ReportTable)],
        sheets=[detail for detail in details if isinstance(detail, Picture)],
        grids=[detail for detail in details if isinstance(detail, Chart) and detail.kind == "grid"],
        pictures=[(d.title, charts.picture(d)) for d in details if isinstance(d, Chart) and d.series],
    )


def short_page(pipeline: str, night: Night) -> str:
    """Render what stands in the place of a report that has been pruned."""
    return render("pruned.html", pipeline=pipeline, night=night)


def withdrawn_runs(nights: Sequence[Night], history: History) -> dict[str, str]:
    """Describe the withdrawal for each run whose release has been withdrawn, by the run's id.

    A run that was cleared afterwards and ended in another way is not among them, so the pages show how it ended.
    """
    made_by = {release.entry.run_id: release.version for release in history.releases}
    # Nights that version 0.1.0 logged do not name their release.
    versions = {
        night.run_id: night.release or (made_by.get(night.run_id) if night.outcome == "pushed" else None)
        for night in nights
    }
    return {
        run_id: history.withdrawals[version] for run_id, version in versions.items() if version in history.withdrawals
    }


def with_withdrawal(page: str, sentence: str) -> str:
    """Add the withdrawal of its release to a run's report.

    The page is edited rather than rendered again, since pruning may have removed the artifacts that it was made from.
    """
    if _WITHDRAWAL in page:
        return page
    notice = f'<section {_WITHDRAWAL} class="box failed"><p><b>{escape(sentence)}</b></p></section>'
    return re.sub(
        r'<section class="box (?:pushed|unchanged)\b', lambda _: f'{notice}<section class="box withdrawn', page, count=1
    )


def backtest_page(backtest: Backtest) -> str:
    scores = {
        "the first release": {night.data_date: night.first_release_score for night in backtest.nights},
        "retrained": {night.data_date: night.score for night in backtest.nights},
    }
    series = [
        Series(name, [Point.on(day, score, name) for day, score in days.items() if score is not None], colour)
        for (name, days), colour in zip(scores.items(), ("amber", "blue"), strict=True)
    ]
    pushed = [night for night in backtest.nights if night.outcome == "pushed"]
    marks = [Mark(night.data_date, "release", f"{night.data_date}: release {night.release}") for night in pushed]
    metric = backtest.metric or "score"
    picture = charts.over_days(f"{metric} on the days that followed", metric, series, marks) if backtest.means else None
    return render(
        "backtest.html", title=f"{backtest.pipeline}: backtest", metric=metric, picture=picture, backtest=backtest
    )


def _curves(model: ModelSummary) -> Iterator[Chart]:
    epochs = [float(epoch) for epoch in range(1, len(model.history) + 1)]
    for title, keys in reporting_of(model.signature.task).curves.items():
        series = {name: (epochs, [_or_nan(epoch.get(key)) for epoch in model.history]) for name, key in keys.items()}
        what = title.removesuffix(" in training").lower()
        yield Chart(title=title, kind="lines", x_label="epoch", y_label=what, series=series)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
