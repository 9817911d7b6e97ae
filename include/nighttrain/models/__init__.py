"""The preprocessing, the networks and the backbones that tasks share.

Only `recipe`, `pretrained`, `reference` and the defaults can be imported without TensorFlow.
"""
