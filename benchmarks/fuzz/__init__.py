"""Fuzzing of the readers and parsers: `python -m benchmarks.fuzz`.

An input is a folder of files, made from the seed, its target's name and its number. It passes if it is read, or refused
with exit status 2 or 3, within the caps on time and memory. Anything else is a finding.
"""
