"""The version. It has a module of its own, so that nothing has to import the package's top."""

__version__ = "0.2.0"
