"""The folders of a pipeline's store that stages write to, other than `artifacts`."""

CHECKPOINTS = "checkpoints"
FRAMES = "frames"
JOBS = "jobs"
REFUSALS = "refusals"
RELEASES = "releases"
SERVED = "served"
TENSORBOARD = "tensorboard"
