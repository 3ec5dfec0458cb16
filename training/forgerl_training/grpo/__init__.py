"""The parts of GRPO that need no model: resets, rollouts, advantages and their statistics."""
