"""Named curricula, and the database that keeps them."""
