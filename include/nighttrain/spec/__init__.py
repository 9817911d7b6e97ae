"""The spec: one pipeline's YAML file, loaded as a frozen, validated object."""

from nighttrain.spec.load import load_spec, parse_overrides
from nighttrain.spec.model import Spec

__all__ = ["Spec", "load_spec", "parse_overrides"]
