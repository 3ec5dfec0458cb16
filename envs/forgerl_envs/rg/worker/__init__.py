"""What runs inside a worker process. The server imports none of it."""
