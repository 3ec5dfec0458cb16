"""The four reasoning arenas."""
