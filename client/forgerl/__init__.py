"""The ForgeRL client."""
