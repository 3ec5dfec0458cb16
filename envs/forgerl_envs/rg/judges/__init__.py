"""Judges, with the solvers and corrections that share their knowledge of a task."""
