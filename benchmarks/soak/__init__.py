"""A year of nights of one small, real pipeline, with everything going wrong that may.

plan.py      what happens on which night
world.py     the source files, and the truth of each row
jobs.py      what the child process does: runs, rollbacks and prunes
machine.py   that process, its cost, and killing it
nights.py    playing the plan
checks/      the ten promises, checked from the outside
costs.py     a late night against an early one
"""
