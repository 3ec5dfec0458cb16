"""Sign-in, roles, workflows and transactions."""
