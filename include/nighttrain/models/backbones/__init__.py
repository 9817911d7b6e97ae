"""The pretrained networks for photos."""

BACKBONE = "backbone"
"""The name of the Keras layer that holds one."""
