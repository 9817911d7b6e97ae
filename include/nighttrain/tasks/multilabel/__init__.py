"""Predicting which of several classes a row has: any number of them, or none."""
