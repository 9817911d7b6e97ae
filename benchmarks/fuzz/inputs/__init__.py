"""For each target, a function from a random generator to the files of one input: a sound one, then spoiled."""

Files = dict[str, bytes]
"""By their paths in the input's folder."""

DATA, SPEC, OVERRIDES, MODEL = "data", "spec.yaml", "overrides.json", "model.tflite"
