"""The stages of a run. `registry.py` lists them, and docs/guides/adding-a-stage.md shows how to add one.

Each stage is a module with a function `run`, which takes a `StageContext` and returns a `StageResult`. A stage that
builds an artifact has a REVISION, which is part of the artifact's fingerprint. Raise it when the same inputs would give
another result.
"""
