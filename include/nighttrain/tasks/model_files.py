"""The files of a trained model, in the train stage's artifact and in a release alike."""

SAVED_MODEL = "saved_model"
TRAINED_ROWS = "training/row_ids.npy"
WEIGHTS = "training/weights.npz"
PREPROCESSING = "training/preprocessing.json"
PORTABLE_MODEL = "portable_model"
"""The SavedModel from which the file for iOS and the web is converted. A release does not keep it."""
