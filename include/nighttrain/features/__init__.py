"""The feature types. Each has one folder, which holds all that Nighttrain knows about values of that type.

    base.py       what a type must provide: start here
    registry.py   the list of the types, and `type_of`
    encoder.py    what a type's Keras encoder must provide

Only the modules named `encoder` and `layers` import TensorFlow. docs/guides/adding-a-feature-type.md walks through
a new type.
"""
