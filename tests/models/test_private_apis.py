"""Each private part of TensorFlow and Keras that Nighttrain uses. An upgrade that moves one fails here first."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from nighttrain.models import private_apis


class Wrapper(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.inner = keras.layers.BatchNormalization()
        self.offset = self.add_weight(shape=(1,), name="offset", trainable=False)

    def call(self, values):
        return self.inner(values) + self.offset


def test_layers_are_found_inside_custom_layers_and_each_has_only_its_own_weights():
    wrapper = Wrapper()
    model = keras.Sequential([keras.Input((2,)), wrapper])
    assert {model, wrapper, wrapper.inner} <= set(private_apis.layers_of(model))
    assert [weight.name for weight in private_apis.own_weights(wrapper)] == ["offset"]
    assert len(private_apis.own_weights(wrapper.inner)) == 4


def saved(function, folder, *names):
    module = tf.Module()
    module.serve = tf.function(function, input_signature=[tf.TensorSpec([None], name=name) for name in names])
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    return str(folder)


def test_a_signatures_arguments_keep_their_spelling(tmp_path):
    loaded = tf.saved_model.load(saved(lambda first, second: first + second, tmp_path, "Age", "mass-kg"))
    assert private_apis.argument_names(loaded.signatures["serving_default"]) == ["Age", "mass-kg"]


def test_the_converters_error_names_the_op_that_it_lacks(tmp_path):
    with pytest.raises(private_apis.ConverterError) as refusal:
        tf.lite.TFLiteConverter.from_saved_model(saved(lambda x: tf.math.erfinv(x), tmp_path, "x")).convert()
    assert [error.operator.name for error in refusal.value.errors] == ["tf.Erfinv"]


def test_combined_nms_is_replaced_only_within_the_block():
    arguments = np.float32([[[[0, 0, 1, 1]]]]), np.float32([[[0.9]]]), 1, 1
    replaced = private_apis.CombinedNmsOutput(None, None, None, "replaced")
    with private_apis.replacing_combined_nms(lambda *_: replaced):
        assert tf.image.combined_non_max_suppression(*arguments).valid_detections == "replaced"
    assert tf.image.combined_non_max_suppression(*arguments).valid_detections.numpy().tolist() == [1]
