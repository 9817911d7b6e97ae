"""The checks compare the store's plain files with what the soak knows to be true.

A check is a generator of claims. Each claim says whether something holds, and what it means if it does not.
"""
