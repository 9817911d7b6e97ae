"""Explaining a model by changing its inputs and watching its outputs. That works for any model, in any runtime."""
