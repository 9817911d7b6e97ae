import numpy as np
import pytest

from tests.forecasts.simulation import share_that_passes


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_equal_models_pass_although_their_errors_are_correlated(random):
    assert share_that_passes(random, 100) >= 0.9
    assert share_that_passes(random, 100, independent=True) < 0.8


def test_a_clearly_worse_model_is_rejected(random):
    assert share_that_passes(random, 30, own_error=1.5) < 0.3


def test_intervals_that_are_much_too_narrow_are_rejected(random):
    assert share_that_passes(random, 30, width=0.4) < 0.1
