"""Scoring models on the same rows, and the gate that decides between them."""
