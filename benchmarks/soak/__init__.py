"""A year of nightly runs of one small, real pipeline, in which everything goes wrong that can.

plan.py      which events happen on which night
world.py     the spec, the source files, and the truth of each row
damage.py    flipping bits in the store, and remembering where
jobs.py      what the child process does: runs, rollbacks and prunes
machine.py   starting, measuring and killing that process
runner.py    seeing a job through its kills and retries, with checks after each attempt
nights.py    playing the plan
checks/      the promises, checked from the outside
costs.py     the cost of a late night against that of an early one
"""
