"""Saves a model that Nighttrain did not train, for `adopt`: the rule that made the customers' labels."""

import sys

import tensorflow as tf

INPUTS = [
    tf.TensorSpec([None, 1], tf.int64, "age"),
    tf.TensorSpec([None, 1], tf.string, "plan"),
    tf.TensorSpec([None, 1], tf.float32, "spend"),
]


@tf.function(input_signature=INPUTS)
def serve(age, plan, spend):
    is_basic = tf.cast(plan == "basic", tf.float32)
    logit = 6 * ((spend - 50) / 15 - (tf.cast(age, tf.float32) - 49) / 18 + is_basic - 0.3)
    return {"logits": tf.concat([logit, 0 * logit], 1)}


if __name__ == "__main__":
    module = tf.Module()
    module.serve = serve
    tf.saved_model.save(module, sys.argv[1], {"serving_default": serve})
