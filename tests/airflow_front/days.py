"""Data for the tests of dates."""

import pandas as pd

from tests.project import customers

ONE_DAY = {"date_column": "at", "window_days": 1}


def quarter_hours(end):
    """A customer for each quarter of an hour in the six days up to that moment."""
    moments = pd.date_range(end=end, periods=6 * 24 * 4, freq="15min")
    return customers(len(moments)).assign(at=moments)
