"""The high-level way in: `Gymnasium`, and the hooks that a config's keys add to the one trainer."""
