"""What TFX's Transform and Trainer call. It runs in TFX's own environment."""

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.public.tfxio import TensorFlowDatasetOptions

NUMBERS = [*(f"f{n}" for n in range(10)), "i0", "i1", "i2"]
CATEGORIES = ["c0", "c1", "c2", "c3"]
VALIDATION_BATCHES = 8


def dense(column, missing):
    if not isinstance(column, tf.SparseTensor):
        return column
    one_each = tf.sparse.reset_shape(column, [column.dense_shape[0], 1])
    return tf.ensure_shape(tf.sparse.to_dense(one_each, missing), [None, 1])


def preprocessing_fn(raw):
    numbers = {name: dense(tft.scale_to_z_score(raw[name]), 0.0) for name in NUMBERS}
    categories = {
        name: tft.compute_and_apply_vocabulary(dense(raw[name], ""), num_oov_buckets=1, vocab_filename=name)
        for name in CATEGORIES
    }
    return {**numbers, **categories, "label": raw["label"]}


def network(transform):
    layers = tf.keras.layers
    numbers = {name: tf.keras.Input((1,), name=name) for name in NUMBERS}
    categories = {name: tf.keras.Input((1,), name=name, dtype="int64") for name in CATEGORIES}
    embedded = [
        layers.Reshape((8,))(layers.Embedding(transform.vocabulary_size_by_name(name) + 1, 8)(index))
        for name, index in categories.items()
    ]
    head = tf.keras.Sequential([layers.Dense(64, "relu"), layers.Dense(32, "relu"), layers.Dense(1, "sigmoid")])
    return tf.keras.Model(numbers | categories, head(layers.concatenate([*numbers.values(), *embedded])))


def run_fn(arguments):
    transform = tft.TFTransformOutput(arguments.transform_output)
    options = TensorFlowDatasetOptions(batch_size=256, label_key="label", num_epochs=1)
    training, validation = (
        arguments.data_accessor.tf_dataset_factory(files, options, transform.transformed_metadata.schema)
        for files in (arguments.train_files, arguments.eval_files)
    )
    model = network(transform)
    model.compile("adam", "binary_crossentropy", metrics=["binary_accuracy"])
    model.fit(training.cache(), validation_data=validation.take(VALIDATION_BATCHES), epochs=2, verbose=0)

    model.preprocessing = transform.transform_features_layer()
    features = {name: form for name, form in transform.raw_feature_spec().items() if name != "label"}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="examples")])
    def serve(examples):
        prepared = model.preprocessing(tf.io.parse_example(examples, features))
        return {"outputs": model({name: prepared[name] for name in NUMBERS + CATEGORIES})}

    tf.saved_model.save(model, arguments.serving_model_dir, {"serving_default": serve})
