"""One entity: create, read, change and delete it."""
