"""The TensorFlow side of the tasks: preprocessing, networks and heads. Only a worker process imports it."""
