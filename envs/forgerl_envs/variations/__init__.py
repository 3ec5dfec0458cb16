"""Layers over any puzzle: trees, traps, domains, languages and reward shaping."""
