"""Deciding for each source how its rows are split."""

from collections.abc import Sequence
from dataclasses import replace

from nighttrain.features.schema import Timeline
from nighttrain.ingest.sources.selected import SelectedSource
from nighttrain.ingest.splits import SplitRule
from nighttrain.spec.sections.data import Split

_HORIZONS_TESTED, _FEWEST_STEPS_TESTED = 3, 28
_LARGEST_SHARE_TESTED = 0.2
_STEPS_IN_A_VALIDATION_BLOCK = 3


def split_rules(split: Split, timeline: Timeline | None, selection: Sequence[SelectedSource]) -> list[SplitRule]:
    """Return each source's rule. A split that has files of its own takes no rows from the other files."""
    own_files = {selected.split for selected in selection}
    days = [day.toordinal() for selected in selection for day in selected.days]
    first_test_day = None
    if days and split.by == "time" and "test" not in own_files:
        first_test_day = max(days) - _test_days(split, timeline, max(days) - min(days) + 1) + 1
    usual = SplitRule(
        test=split.test if first_test_day is None and "test" not in own_files else 0,
        validation=0 if "validation" in own_files else split.validation,
        block_days=timeline.frequency.days_of(_STEPS_IN_A_VALIDATION_BLOCK) if timeline else None,
    )

    def rule_for(selected: SelectedSource) -> SplitRule:
        if selected.split == "test":
            return SplitRule(test=1, validation=0)
        if selected.split == "validation":
            return SplitRule(test=0, validation=1)
        if first_test_day is None:
            return usual
        # The rule names only the source's own days, so its partition is reused while the same rows are tested.
        test_days = [day.toordinal() for day in selected.days if day.toordinal() >= first_test_day]
        return replace(usual, test_from=min(test_days, default=None))

    return [rule_for(selected) for selected in selection]


def _test_days(split: Split, timeline: Timeline | None, days_of_data: int) -> int:
    """Forecasts are tested on several horizons if the data is long enough, and always on at least one."""
    if timeline is None or "test_days" in split.model_fields_set:
        return split.test_days
    wanted = timeline.frequency.days_of(max(_HORIZONS_TESTED * timeline.horizon, _FEWEST_STEPS_TESTED))
    return max(timeline.frequency.days_of(timeline.horizon), min(wanted, int(_LARGEST_SHARE_TESTED * days_of_data)))
