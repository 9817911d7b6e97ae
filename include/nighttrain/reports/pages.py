"""The run's report and the pipeline's history, each as one self-contained HTML file."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from html import escape
from typing import Any

from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.releases.contract import Contract
from nighttrain.releases.history import History
from nighttrain.releases.release import StepRun
from nighttrain.reports import charts
from nighttrain.reports.backtest import Backtest
from nighttrain.reports.live import live_section
from nighttrain.reports.rendering import OTHER_COLOUR, OUTCOME_COLOURS, render
from nighttrain.reports.result import Outcome, Result
from nighttrain.spec.model import NOT_MONITORED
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


def run_page(result: Result, summaries: Summaries) -> str:
    details = list(summaries.evaluate.details) if summaries.evaluate else []
    if summaries.train and summaries.train.history:
        details += _curves(summaries.train)
    model, exported = summaries.train, summaries.export
    return render(
        "run.html",
        result=result,
        summaries=summaries,
        not_monitored=NOT_MONITORED if summaries.ingest and not result.newest_row else None,
        contract=Contract.of(model, exported.portable) if model and exported else None,
        tables=[detail for detail in details if isinstance(detail, ReportTable)],
        sheets=[detail for detail in details if isinstance(detail, Picture)],
        grids=[detail for detail in details if isinstance(detail, Chart) and detail.kind == "grid"],
        pictures=[(d.title, charts.picture(d)) for d in details if isinstance(d, Chart) and d.series],
    )


def history_page(
    pipeline: str, nights: Sequence[Night], history: History | None, template: str = "history.html", **values: Any
) -> str:
    """Render the history of `nights`, which are oldest first. A template that extends it may take more values.

    `history` is None if the release log cannot be read.
    """
    withdrawn = withdrawn_runs(nights, history) if history else {}
    metric = next((night.metric for night in reversed(nights) if night.metric), None)
    series: dict[str, list[tuple[date, float]]] = defaultdict(list)
    for night in nights:
        if night.data_date and night.metric == metric and night.value is not None:
            outcome = "withdrawn" if night.run_id in withdrawn else night.outcome
            series[outcome if outcome in OUTCOME_COLOURS else "other"].append((night.data_date, night.value))
    colours = [OUTCOME_COLOURS.get(outcome, OTHER_COLOUR) for outcome in series]
    pictures = [charts.over_days(metric, series, colours, lines=False)] if metric and series else []
    return render(
        template,
        title=f"{pipeline}: history",
        nights=nights[::-1],
        history=history,
        withdrawn=withdrawn,
        live=history and live_section(history),
        metric=metric,
        pictures=pictures,
        **values,
    )


def withdrawn_runs(nights: Sequence[Night], history: History) -> dict[str, str]:
    """Describe the withdrawal for each run whose release has been withdrawn, by the run's id."""
    made_by = {release.entry.run_id: release.version for release in history.releases}
    versions = {night.run_id: night.release or made_by.get(night.run_id) for night in nights}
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
    series = {
        "retrained": [(n.data_date, n.score) for n in backtest.nights if n.score is not None],
        "the first release": [
            (n.data_date, n.first_release_score) for n in backtest.nights if n.first_release_score is not None
        ],
    }
    pictures = [charts.over_days(backtest.metric or "", series, charts.COLOURS, lines=True)] if backtest.means else []
    title = f"{backtest.pipeline}: backtest"
    return render(
        "backtest.html", title=title, metric=backtest.metric or "score", pictures=pictures, nights=backtest.nights
    )


def _curves(model: ModelSummary) -> Iterator[Chart]:
    epochs = [float(epoch) for epoch in range(1, len(model.history) + 1)]
    for title, keys in reporting_of(model.signature.task).curves.items():
        series = {name: (epochs, [_or_nan(epoch.get(key)) for epoch in model.history]) for name, key in keys.items()}
        what = title.removesuffix(" in training").lower()
        yield Chart(title=title, kind="lines", x_label="epoch", y_label=what, series=series)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
