"""Rollouts on disk: keeping them, their pass rates, and logs for a viewer. None needs torch."""
