"""The ForgeRL server."""
