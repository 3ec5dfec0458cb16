"""The `forgerl` command: it parses, calls and prints."""
