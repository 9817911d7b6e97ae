"""TFLite files: converting, quantizing, and running them where TensorFlow cannot be imported."""
