"""Measurements of speed, memory and quality. docs/benchmarks.md has each one's command and its last result."""
