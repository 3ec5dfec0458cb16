"""A small shop's stock and prices."""

from importlib.metadata import version

__version__ = version("depot")
