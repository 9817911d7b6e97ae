"""Releases: their history, promotion, rollback and pruning."""
