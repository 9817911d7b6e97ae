"""Cutting rows of sensor readings into windows, each of which becomes one example."""
