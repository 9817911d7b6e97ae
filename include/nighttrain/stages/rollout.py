"""Rollout gives a published release to more devices, one step for each data date on which it still does well."""

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.gate import clear_loss
from nighttrain.evaluation.test_set import TestSet
from nighttrain.releases.event_log import RolloutStep
from nighttrain.releases.history import History
from nighttrain.releases.publishing import refresh_site
from nighttrain.releases.publishing.rollout import EVERYONE, Rollout, describe_rollout, first_step, rollouts, take_steps
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import score_release
from nighttrain.stages import monitor
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult

_MOST_ROWS = 20_000


class _Hold(Exception):
    """The release can neither go on nor be halted tonight. The message says why."""


def run(context: StageContext) -> StageResult:
    if context.run.until not in (None, "push"):
        return StageResult()  # A run that is told to end early changes nothing that devices get.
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

    steps = take_steps(context.store, choose)
    refresh_site(context.spec, context.store)
    history = History.read(context.store)
    reasons: list[str] = []
    for step in steps:
        sentence = f"{describe_rollout(history, history.releases[step.version - 1])} {step.reason}".strip()
        (reasons if step.percent else warnings).append(sentence)
    return StageResult(reasons=reasons, warnings=warnings)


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

    loss = _loss_against_stable(context, release, stable)
    if not loss and (live := monitor.run(context).live) and live.dropped:
        raise _Hold(f"The rollout of release {release.version} stays where it is until the live score has recovered.")
    percent = 0 if loss else next(percent for percent in percents if percent > (rollout.percent(release) or 0))
    steps = [RolloutStep(version=release.version, percent=percent, data_date=day, reason=loss or "")]
    # Tonight's push begins the next rollout, with the newest release. If that push came first, it is begun here.
    if percent in (0, EVERYONE) and waiting and waiting.entry.data_date >= day:
        steps.append(RolloutStep(version=waiting.version, percent=percents[0], data_date=day))
    return steps


def _loss_against_stable(context: StageContext, release: Release, stable: Release) -> str | None:
    """Compare the two files on the days that neither has seen. Data without dates has only the test rows."""
    stays = f"The rollout of release {release.version} stays where it is"
    test = TestSet(context.spec, context.examples)
    newest_row = release.manifest.newest_row
    rows = test.after(newest_row, _MOST_ROWS) if newest_row else test
    if not len(rows):
        raise _Hold(f"{stays}, because there are no rows after {newest_row} to judge it on.")
    if release.manifest.export.flex_ops or stable.manifest.export.flex_ops:
        raise _Hold(f"{stays}, because a file with Flex ops cannot be run here. Move it with `nighttrain rollout`.")
    scored = []
    for role, each in (("the new release", release), ("the stable release", stable)):
        predictions = score_release(role, each, "tflite", rows)
        assert predictions
        if not isinstance(predictions, Predictions):
            raise _Hold(
                f"{stays}, because {predictions.name} cannot be scored on tonight's rows: {predictions.why}. "
                f"Move it with `nighttrain rollout --version {release.version}`."
            )
        scored.append(predictions)
    return clear_loss(context.spec.evaluate, rows.rows, *scored)
