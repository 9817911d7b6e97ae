"""Predicting one of several classes."""
