"""Scripted managers, for baselines and demonstrations."""
