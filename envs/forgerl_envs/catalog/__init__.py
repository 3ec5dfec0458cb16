"""Which environments there are, where they come from, and how one is picked."""
