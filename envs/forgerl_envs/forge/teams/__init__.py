"""The nine agents: simulated, simulated for the evidence view, or live."""
