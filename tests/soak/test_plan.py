"""These tests show that the soak's plan has every kind of event, in the right places."""

from itertools import groupby

import pytest

from benchmarks.soak.plan import EARLY_NIGHT, YEAR, Event, make_plan
from benchmarks.soak.project import WINDOW_DAYS
from tests.project import STAGES


@pytest.mark.parametrize("nights", [60, YEAR])
def test_a_plan_has_every_kind_of_event(nights):
    assert {event for night in make_plan(nights, seed=0) for event in night.events} == set(Event)


def test_a_year_has_kills_in_every_stage_and_job():
    assert {phase for night in make_plan(YEAR, seed=0) for phase in night.kills} == {*STAGES, "rollback", "prune"}


def test_the_nights_whose_costs_are_compared_have_no_event():
    plan = make_plan(YEAR, seed=0)
    assert not any(night.events or night.kills for night in (plan[EARLY_NIGHT - 1], plan[-1]))


def test_the_feed_stops_for_longer_than_the_window():
    stretches = groupby(make_plan(YEAR, seed=0), lambda night: Event.FEED_DOWN in night.events)
    assert min(len(list(nights)) for is_down, nights in stretches if is_down) > WINDOW_DAYS
