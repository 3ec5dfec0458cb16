"""`Gymnasium`, the high-level way into the trainer."""
