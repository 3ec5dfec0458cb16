"""How training fails."""

from forgerl_envs.errors import EpisodeError


class TrainingError(EpisodeError):
    """A run cannot start or go on. The message says what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("training", message, 500)
