"""Forecasting: the coming steps of many time series, each with an interval."""
