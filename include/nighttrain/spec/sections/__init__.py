"""The sections of a spec, with their keys and defaults."""
