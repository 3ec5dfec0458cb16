"""Distributed logic, on a seeded lossy network."""
