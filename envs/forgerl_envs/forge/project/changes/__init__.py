"""Projects made of a repository's real commits. Only a reset that asks for one imports this."""
