"""Nighttrain and TFX on the same table and model: `make bench`."""
