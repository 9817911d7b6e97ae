"""Report writes the run's page, its result and the pipeline's history. It decides nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.releases.history import History
from nighttrain.reports.pages import Night, Summaries, history_page, run_page, with_withdrawal
from nighttrain.reports.result import Result
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.own_step import OwnStepResult
from nighttrain.store import Document, Store
from nighttrain.store.artifacts import find_summary
from nighttrain.store.documents import Damaged
from nighttrain.store.run_keys import HISTORY, REPORT, RESULT
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training import tuning
from nighttrain.validation.findings import Findings

D = TypeVar("D", bound=Document)


def report(
    store: Store, run_key: str, result: Result, stages: Mapping[str, StageResult], nights: Sequence[Night] | None
) -> None:
    """Write the pages. An experiment passes no `nights`, and leaves the history as it is."""
    store.replace(f"{run_key}/{RESULT}", result.to_bytes())
    page = run_page(result, _summaries(store, stages))
    history = None
    with suppress(Damaged):  # A run that has failed on a damaged release log still gets its pages.
        history = History.read(store)
    if history and result.release and result.release.version in history.withdrawals:
        page = with_withdrawal(page, history.withdrawals[result.release.version])
    store.replace(f"{run_key}/{REPORT}", page.encode(errors="backslashreplace"))
    if nights is not None:
        write_history(store, result.pipeline or "", nights, history)


def write_history(store: Store, pipeline: str, nights: Sequence[Night], history: History | None) -> None:
    store.replace(HISTORY, history_page(pipeline, nights, history).encode(errors="backslashreplace"))


def _summaries(store: Store, stages: Mapping[str, StageResult]) -> Summaries:
    """Read what the page shows of each stage. A stage that did not finish, or whose files are gone, is left out."""
    keys = {name: result.key for name, result in stages.items() if result.key}

    def summary(stage: str, summary_type: type[D]) -> D | None:
        return find_summary(store, keys[stage], summary_type) if stage in keys else None

    study = None
    if "tune" in keys:
        with suppress(Damaged):
            study = tuning.Tuning.find(store, f"{keys['tune']}/{tuning.RESULT}")
    return Summaries(
        ingest=summary("ingest", ExamplesSummary),
        validate=summary("validate", Findings),
        train=summary("train", ModelSummary),
        evaluate=summary("evaluate", Evaluation),
        export=summary("export", Exported),
        tune=study,
        steps=[result.own for result in stages.values() if isinstance(result, OwnStepResult) and result.own],
    )
