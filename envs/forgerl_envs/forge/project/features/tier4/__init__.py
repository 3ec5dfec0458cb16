"""Queues, retries, caches and limits, on a simulated clock and upstream."""
