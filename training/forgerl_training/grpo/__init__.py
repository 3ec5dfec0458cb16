"""The training algorithm. `forgerl_training.run.train` puts these parts together."""
