"""The Keras callbacks that every training has."""
