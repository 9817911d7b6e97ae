"""Training. Every module here imports TensorFlow, except for `job`, `entry` and `tuning`."""
