"""Rollout gives a published release to more devices, one step for each data date on which it still does well."""

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.gate import check_not_worse
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.ingest.examples import newest_row
from nighttrain.monitoring.days import live_scores, read_scores
from nighttrain.monitoring.drops import FEWEST_ROWS
from nighttrain.releases.event_log import RolloutStep
from nighttrain.releases.history import History
from nighttrain.releases.publishing import refresh_site
from nighttrain.releases.publishing.rollout import EVERYONE, Rollout, describe_rollout, first_step, rollouts, take_steps
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import score_release
from nighttrain.spec.dates import window
from nighttrain.stages import monitor, validate
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.tasks.base.outputs import finite

_MOST_ROWS = 20_000


class _Hold(Exception):
    """The release can neither go on nor be halted tonight."""

    def __init__(self, release: Release, why: str) -> None:
        super().__init__(f"The rollout of release {release.version} stays where it is, because {why}.")


def run(context: StageContext) -> StageResult:
    if context.run.until not in (None, "push") or _is_a_backfill(context):
        return StageResult()
    warnings: list[str] = []

    def choose(history: History) -> list[RolloutStep]:
        warnings.clear()
        steps = []
        for rollout in rollouts(history).values():
            try:
                steps += _steps(context, rollout)
            except _Hold as hold:
                warnings.append(str(hold))
        return steps

    take_steps(context.store, choose, by=context.run.run_id)
    refresh_site(context.spec, context.store)
    history = History.read(context.store)
    reasons: list[str] = []
    # The steps are read from the log, so that a retry reports those of the try before it.
    for step in (step for event in history.log.items if event.by == context.run.run_id for step in event.rollout):
        sentence = f"{describe_rollout(history, history.releases[step.version - 1])} {step.reason}".strip()
        (reasons if step.percent else warnings).append(sentence)
    return StageResult(reasons=reasons, warnings=warnings)


def _is_a_backfill(context: StageContext) -> bool:
    """Return whether a later day has been released or monitored, of which this run may know nothing."""
    current, last_day = context.history.current, window(context.spec, context.data_date).last
    is_released = current is not None and current.entry.data_date > context.data_date
    return is_released or any(score.day > last_day for score in live_scores(read_scores(context.store)))


def _steps(context: StageContext, rollout: Rollout) -> list[RolloutStep]:
    assert context.spec.push.publish
    percents, day = context.spec.push.publish.rollout, context.data_date
    release, stable, waiting = rollout.next, rollout.stable, rollout.waiting
    if day <= rollout.moved_on:
        return []
    if release is None or stable is None:
        return first_step(rollout, percents, day)
    if day <= release.entry.data_date:
        return []
    newest = newest_row(context.examples.summary.origins)
    if newest and newest <= max(rollout.judged_until, release.data_ends):
        raise _Hold(release, "there are no new rows to judge it on")

    loss = _loss_against_stable(context, release, stable)
    if loss is None:
        _require_a_quiet_night(context, release)
    percent = 0 if loss else next(percent for percent in percents if percent > (rollout.percent(release) or 0))
    steps = [RolloutStep(version=release.version, percent=percent, data_date=day, newest_row=newest, reason=loss or "")]
    # Tonight's push begins the next rollout, with the newest release. If that push came first, it is begun here.
    if percent in (0, EVERYONE) and waiting and waiting.entry.data_date >= day:
        steps.append(RolloutStep(version=waiting.version, percent=percents[0], data_date=day))
    return steps


def _require_a_quiet_night(context: StageContext, release: Release) -> None:
    """These two stages may not have ended yet. Their work is stored, so asking them again costs little."""
    live = monitor.run(context).live
    if live and live.dropped:
        raise _Hold(release, "the live score has dropped")
    if validate.run(context).outcome == "stopped":
        raise _Hold(release, "tonight's data does not pass validation")


def _loss_against_stable(context: StageContext, release: Release, stable: Release) -> str | None:
    """Compare the two files on the days that neither has seen. Data without dates has only the test rows."""
    by_hand = f"Move it with `nighttrain rollout --version {release.version}`"
    if release.manifest.export.flex_ops or stable.manifest.export.flex_ops:
        raise _Hold(release, f"a file with Flex ops cannot be run here. {by_hand}")
    test = open_test_set(context.spec, context.examples)
    rows = test.after(release.manifest.newest_row, _MOST_ROWS) if release.manifest.newest_row else test
    if len(rows) < FEWEST_ROWS:
        raise _Hold(release, f"there are fewer than {FEWEST_ROWS} rows to judge it on")

    def predictions_of(role: str, scored: Release) -> Predictions:
        predictions = score_release(role, scored, "tflite", rows)
        assert predictions
        if isinstance(predictions, Predictions):
            return predictions
        raise _Hold(release, f"{predictions.name} cannot be scored on tonight's rows: {predictions.why}. {by_hand}")

    ours = predictions_of("the new release", release)
    if not finite(ours.outputs):
        return "Some of its predictions for the new rows are NaN or infinite."
    check = check_not_worse(context.spec.evaluate, rows.rows, ours, predictions_of("the stable release", stable))
    if check.comparison and check.comparison.gain is None:
        raise _Hold(release, f"{check.comparison.metric} cannot be computed on the new rows")
    return check.sentence if check.status == "failed" else None
