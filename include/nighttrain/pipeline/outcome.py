"""From a run's record to its outcome, and to the result that users see."""

from contextlib import suppress

from nighttrain.errors import NighttrainError
from nighttrain.pipeline.record import RunRecord
from nighttrain.releases.history import History
from nighttrain.reports.result import WOULD_BE_REJECTED, Outcome, ReleaseReference, Result, StageReference
from nighttrain.stages.base.result import release_reference
from nighttrain.store import Store


def outcome_of(record: RunRecord) -> Outcome:
    return _outcome_and_reasons(record)[0]


def result_of(record: RunRecord, store: Store) -> Result:
    outcome, reasons = _outcome_and_reasons(record)
    release = next((stage.release for stage in record.results.values() if stage.release), None)
    if outcome == "failed" and "push" in record.stages and not release:
        release = _unrecorded_release(record, store)
        if release:
            reasons = [*reasons, f"Release {release.version} was made, and stands. To finish, run the push again."]
    result = Result(
        pipeline=record.pipeline,
        run_id=record.run_id,
        data_date=record.data_date,
        outcome=outcome,
        reasons=reasons,
        warnings=_warnings(record),
        forced_by=record.forced_by,
        baseline=record.baseline,
        experiment=record.experiment,
        release=None if record.experiment else release,
        contract=record.baseline_contract,
        stages={
            name: StageReference(
                path=store.uri(stage.result.key) if stage.result.key else None,
                seconds=round(stage.seconds, 3),
                cached=stage.result.cached,
            )
            for name, stage in record.stages.items()
        },
    )
    for stage in record.results.values():
        result = stage.add_to(result)
    return result


def _outcome_and_reasons(record: RunRecord) -> tuple[Outcome, list[str]]:
    if record.ended_by:
        errors = [result for result in record.results.values() if result.outcome in ("failed", "stopped")]
        ending = f"{record.ended_by} ended this run by marking it as failed."
        return "failed", [ending, *(reason for result in errors for reason in result.reasons)]
    outcome, reasons = _ending_of_the_main_stages(record)
    for name, result in record.results.items():
        # A model that awaits approval stays pending, or nobody could approve it. The failure counts afterwards.
        if name in record.side_stages and result.outcome == "failed" and outcome != "pending":
            outcome, reasons = "failed", [*result.reasons, *reasons]
        elif name in record.side_stages:
            reasons = [*reasons, *result.reasons]
    return outcome, reasons


def _ending_of_the_main_stages(record: RunRecord) -> tuple[Outcome, list[str]]:
    stages = {name: stage for name, stage in record.stages.items() if name not in record.side_stages}
    results = [stage.result for stage in stages.values()]
    deciding = [result for result in results if result.outcome]
    outcome, reasons = (deciding[-1].outcome, deciding[-1].reasons) if deciding else (None, [])
    if outcome in ("failed", "stopped"):
        return outcome, reasons

    for name, stage in stages.items():
        if stage.status == "running":
            return "failed", [f"The {name} stage's process ended without reporting a result. It may have been killed."]
        if stage.status == "waiting" and stage.job:
            return "failed", [f"The {name} stage was ended while it waited for the Vertex AI job {stage.job.link}"]

    why_others_passed = [reason for result in results if not result.outcome for reason in result.reasons]
    if record.until not in (None, "push"):
        return "partial", [WOULD_BE_REJECTED, *reasons] if outcome == "rejected" else reasons or why_others_passed
    if outcome in ("pushed", "superseded", "pending", "passed"):
        return outcome, [*reasons, *why_others_passed]
    if outcome:
        return outcome, reasons
    missing = next(name for name in record.order if name not in stages and name not in record.side_stages)
    return "failed", [f"The {missing} stage did not run. The log of the run, or of the task before it, says why."]


def _warnings(record: RunRecord) -> list[str]:
    warnings = [
        f"Release {version} is damaged, so this forced run was not compared with it. Check that any new release "
        "has the inputs and the classes that the app expects."
        for version in record.set_aside
    ]
    for name, stage in record.stages.items():
        warnings += stage.result.warnings
        if name in record.side_stages and stage.status != "done":
            warnings.append(f"The {name} stage had not finished when this was written.")
    return list(dict.fromkeys(warnings))


def _unrecorded_release(record: RunRecord, store: Store) -> ReleaseReference | None:
    """Return the release of a push that was killed between making it and recording that."""
    with suppress(OSError, NighttrainError):  # The store itself may be why the run failed.
        for release in reversed(History.read(store).standing):
            if release.entry.run_id == record.run_id:
                return release_reference(release)
    return None
