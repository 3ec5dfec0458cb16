"""A model as the coder of a repository's commits."""
