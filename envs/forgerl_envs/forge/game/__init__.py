"""Forge's rules as tables, and the state of an episode."""
