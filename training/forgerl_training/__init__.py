"""Evaluation and training. Importing the package loads no torch."""
