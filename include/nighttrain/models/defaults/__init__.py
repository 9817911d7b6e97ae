"""The default recipe and network for each kind of data, where the model gives one answer for each row.

A feature type that needs its own adds a module with its `Defaults` here, and one line in `registry.py`. If its encoder
has a branch of its own, it also adds the layers for that branch to `branches.py`.
"""
