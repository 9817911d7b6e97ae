"""Report: the run's page and result, and the pipeline's history. It decides nothing."""

from collections.abc import Sequence

from nighttrain.reports.pages import Night, Summaries, history_page, run_page
from nighttrain.reports.result import Result
from nighttrain.store import Store

REPORT, RESULT, HISTORY = "report.html", "result.json", "history.html"


def report(store: Store, run_key: str, result: Result, summaries: Summaries, nights: Sequence[Night]) -> None:
    store.replace(f"{run_key}/{RESULT}", result.to_bytes())
    store.replace(f"{run_key}/{REPORT}", run_page(result, summaries).encode(errors="backslashreplace"))
    store.replace(HISTORY, history_page(result.pipeline or "", nights).encode(errors="backslashreplace"))
