"""Retrain TensorFlow models every night, and ship only what has been shown to work."""

__version__ = "0.1.0"
