"""Writing and reading TFRecord files of `tf.train.Example`s without TensorFlow."""
