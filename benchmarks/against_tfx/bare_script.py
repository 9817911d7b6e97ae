"""What a user would write in Nighttrain's place: pandas, a Keras `fit` of the same network, and the converter.

It has no records, checks, baseline or gate. Run it as `bare_script.py TABLE.csv FILE.tflite`.
"""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

imported = time.time()
table, output = sys.argv[1:]
rows = pd.read_csv(table)
labels = rows.pop("label").to_numpy()
is_test = np.random.default_rng(0).random(len(rows)) < 0.33

numbers = rows.select_dtypes("number")
columns = [((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy("float32")]
inputs = [keras.Input((numbers.shape[1],), name="numbers")]
features = [inputs[0]]
for name in rows.columns.difference(numbers.columns):
    codes, values = pd.factorize(rows[name])
    columns.append((codes + 1).astype("int32"))
    inputs.append(keras.Input((), dtype="int32", name=name))
    features.append(keras.layers.Embedding(len(values) + 1, 8)(inputs[-1]))

hidden = keras.layers.concatenate(features)
for units in (64, 32):
    hidden = keras.layers.Dense(units, "relu")(hidden)
model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(hidden))
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])

train, test = ([values[chosen] for values in columns] for chosen in (~is_test, is_test))
started = time.time()
model.fit(train, labels[~is_test], batch_size=256, epochs=2, verbose=0)
seconds_to_fit = time.time() - started
_, accuracy = model.evaluate(test, labels[is_test], batch_size=256, verbose=0)

stdout, sys.stdout = sys.stdout, sys.stderr  # The converter prints.
Path(output).write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
print(json.dumps({"accuracy": accuracy, "imported": imported, "seconds_to_fit": seconds_to_fit}), file=stdout)
