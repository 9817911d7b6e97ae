"""From the files that people have to TFRecords and their statistics. Nothing here imports TensorFlow."""
