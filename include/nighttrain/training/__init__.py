"""Training. `plan`, `job`, `entry` and `tuning` are light, and the other modules import TensorFlow."""
