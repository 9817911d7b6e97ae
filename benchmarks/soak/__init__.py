"""The soak runs one small, real pipeline for a year of nights, injects faults, and checks every promise.

plan.py      decides which events happen on which night.
project.py   writes the spec and the source files, and knows what each row holds.
damage.py    flips bits in the store, and remembers where.
jobs.py      defines the jobs of the child process: runs, rollbacks and prunes.
process.py   starts, measures and kills that process.
runner.py    retries a job that was killed, and starts the checks after each attempt.
nights.py    plays the plan.
checks/      checks the promises by reading the store's files.
costs.py     compares the cost of a late night with that of an early one.
"""
