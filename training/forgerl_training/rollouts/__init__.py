"""Reading kept rollouts: their pass rates, and logs for a viewer. None of it needs torch."""
