"""The run's report and the pipeline's history, each as one self-contained HTML file."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.releases.contract import Contract
from nighttrain.releases.release import StepRun
from nighttrain.reports import charts
from nighttrain.reports.backtest import Backtest
from nighttrain.reports.live import LiveSection
from nighttrain.reports.rendering import OTHER_COLOUR, OUTCOME_COLOURS, render
from nighttrain.reports.result import Outcome, Result
from nighttrain.spec.model import NOT_MONITORED
from nighttrain.store import Record
from nighttrain.tasks.base.details import Chart, Picture, ReportTable
from nighttrain.tasks.registry import reporting_of
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.tuning import Tuning
from nighttrain.validation.findings import Findings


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
    data_date: date
    outcome: Outcome
    headline: str
    reason: str
    metric: str | None
    value: float | None
    link: str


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
    pipeline: str,
    nights: Sequence[Night],
    live: LiveSection | None = None,
    template: str = "history.html",
    **values: Any,
) -> str:
    """Render the history of `nights`, which are oldest first. A template that extends it may take more values."""
    metric = next((night.metric for night in reversed(nights) if night.metric), None)
    series: dict[str, list[tuple[date, float]]] = defaultdict(list)
    for night in nights:
        if night.metric == metric and night.value is not None:
            series[night.outcome if night.outcome in OUTCOME_COLOURS else "other"].append(
                (night.data_date, night.value)
            )
    colours = [OUTCOME_COLOURS.get(outcome, OTHER_COLOUR) for outcome in series]
    pictures = [charts.over_days(metric, series, colours, lines=False)] if metric and series else []
    return render(
        template,
        title=f"{pipeline}: history",
        nights=nights[::-1],
        live=live,
        metric=metric,
        pictures=pictures,
        **values,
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
