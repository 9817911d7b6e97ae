import keras
import numpy as np
import pytest
import tensorflow as tf

from nighttrain.lite.convert import convert
from nighttrain.lite.runtime import LiteModel
from nighttrain.models.builtin_ops import builtin_ops


@pytest.mark.parametrize(
    ("boxes_per_anchor", "options"), [(1, {"score_threshold": 0.9}), (3, {"clip_boxes": False, "pad_per_class": True})]
)
def test_combined_suppression_in_builtin_ops_gives_tensorflows_own_result_in_litert(
    tmp_path, boxes_per_anchor, options
):
    random = np.random.default_rng(0)
    feed = {"boxes": random.uniform(-0.1, 1.1, (5, 30, boxes_per_anchor, 4)), "scores": random.random((5, 30, 3))}
    feed = {name: values.astype(np.float32) for name, values in feed.items()}

    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, 4, 10, iou_threshold=0.2, **options)._asdict()

    module = tf.Module()
    module.serve = tf.function(suppress, [tf.TensorSpec([None, *v.shape[1:]], name=name) for name, v in feed.items()])
    with builtin_ops(keras.Sequential()):
        tf.saved_model.save(module, str(tmp_path / "model"), {"serving_default": module.serve})
    converted = convert(tmp_path / "model", allow_flex=False)
    assert converted.flex_ops == {}
    (tmp_path / "model.tflite").write_bytes(converted.content)
    outputs = LiteModel(tmp_path / "model.tflite")(feed)
    for name, expected in suppress(**feed).items():
        assert outputs[name] == pytest.approx(expected.numpy(), abs=1e-6), name
