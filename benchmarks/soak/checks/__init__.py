"""The promises, checked from the outside: the store's plain files are compared with the world's truth.

A check is a generator of claims. Each claim says whether something holds, and what it means if it does not.
"""
