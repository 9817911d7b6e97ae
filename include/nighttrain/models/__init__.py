"""The preprocessing, the networks and the backbones that tasks share.

Only `recipe` and `pretrained` can be imported without TensorFlow.
"""
