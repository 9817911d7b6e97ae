"""The promises, checked from the outside: against the world's truth and the store's plain files.

A check is a generator of claims. Each claim says whether something holds, and what it means if it does not.
"""
