import numpy as np
import pytest

from tests.monitoring.simulation import flags, share_of_falls_flagged, share_of_quiet_nights_flagged


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_fall_of_ten_points_on_500_rows_is_flagged_that_night_and_quiet_nights_rarely_are(random):
    assert share_of_falls_flagged(random, 300, 0.85, quiet_days=7) >= 0.95
    assert share_of_quiet_nights_flagged(random, 20, 0.85) <= 0.05


def test_a_drop_stays_flagged_through_later_releases_until_it_has_recovered(random):
    assert flags(random, [0.9] * 3 + [0.6] * 20 + [0.92] * 2, 0.9, rows=5000) == [False] * 3 + [True] * 20 + [False] * 2


def test_a_slow_decline_is_flagged_although_each_day_is_like_the_one_before(random):
    assert flags(random, np.linspace(0.9, 0.8, 100), 0.9, rows=5000)[-1]


def test_a_day_of_a_few_rows_raises_no_flag(random):
    assert not any(flags(random, [0.9, 0.2, 0.9], 0.9, rows=10))
