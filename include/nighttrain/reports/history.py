"""The pipeline's history, as one self-contained HTML file whose size does not grow with the nights."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from nighttrain.releases.history import History
from nighttrain.reports import charts
from nighttrain.reports.charts import Mark, Point, Series
from nighttrain.reports.live import live_section
from nighttrain.reports.pages import Night, withdrawn_runs
from nighttrain.reports.rendering import render
from nighttrain.reports.status import PipelineStatus, last_run, release_status
from nighttrain.spec.section import dotted

RUNS_PER_PAGE = 50
_RUNS_IN_THE_CHART = 180
_COLOURS = {"pushed": "green", "rejected": "amber", "withdrawn": "red"}


def history_page(
    pipeline: str,
    nights: Sequence[Night],
    history: History | None,
    template: str = "history.html",
    page: int = 1,
    **values: Any,
) -> str:
    """Render one page of `nights`, which are oldest first. Page 1 has the newest.

    `history` is None if the release log cannot be read. A template that extends the history may take more values.
    """
    withdrawn = withdrawn_runs(nights, history) if history else {}
    pages = max(math.ceil(len(nights) / RUNS_PER_PAGE), 1)
    page = min(page, pages)
    newer = (page - 1) * RUNS_PER_PAGE
    newest_first = nights[::-1][newer:]
    release = release_status(history, nights) if history else None
    return render(
        template,
        title=f"{pipeline}: history",
        state=PipelineStatus(pipeline=pipeline, last_run=last_run(nights), release=release),
        today=datetime.now(UTC).date(),
        nights=newest_first[:RUNS_PER_PAGE],
        paging={"page": page, "pages": pages, "newer": newer, "runs": len(nights)},
        history=history,
        withdrawn=withdrawn,
        live=history and live_section(history),
        candidates=_chart(newest_first[:_RUNS_IN_THE_CHART], withdrawn, history),
        **values,
    )


def _chart(newest_first: Sequence[Night], withdrawn: Mapping[str, str], history: History | None) -> Markup | None:
    metric = next((night.metric for night in newest_first if night.metric), None)
    points: dict[str, list[Point]] = defaultdict(list)
    marks = []
    for night in newest_first:
        if night.data_date and night.metric == metric and night.value is not None:
            outcome = "withdrawn" if night.run_id in withdrawn else night.outcome
            what = f"{outcome} release {night.release}" if night.release else outcome
            points[outcome if outcome in _COLOURS else "other"].append(Point.on(night.data_date, night.value, what))
            if night.outcome == "pushed" and outcome == "withdrawn":
                marks.append(Mark(night.data_date, "rollback", withdrawn[night.run_id]))
    if not (metric and points):
        return None
    series = [
        Series(name, points[name], _COLOURS.get(name, "grey"), "dots" if name == "pushed" else "rings")
        for name in ("other", *reversed(_COLOURS))
        if name in points
    ]
    return charts.over_days(f"{metric} by data date", metric, series, marks, _limits(history, metric))


def _limits(history: History | None, metric: str) -> dict[str, float]:
    """Return the limits that `evaluate.limits` set on the metric for the current release, by their labels."""
    current = history.current if history else None
    settings = dotted(current.manifest.lineage.spec) if current and current.has_intact_manifest else {}
    bounds = {
        "at least": settings.get(f"evaluate.limits.{metric}.min"),
        "at most": settings.get(f"evaluate.limits.{metric}.max"),
    }
    return {f"limit: {side} {bound:g}": bound for side, bound in bounds.items() if bound is not None}
