"""Runs pytest in a working folder, in a fork of a worker that has already imported it."""
