"""Training. `job`, `recipe` and `user_code` are light; the other modules import TensorFlow."""
