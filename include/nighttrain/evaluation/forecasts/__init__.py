"""Judging forecasts, which are made from rolling origins and come with intervals."""
