"""Changing the weights. `update.py` is one update, from its resets to its loss."""
