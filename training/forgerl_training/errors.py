"""How training fails."""

from importlib.util import find_spec

from forgerl_envs.core.errors import EpisodeError


class TrainingError(EpisodeError):
    """A run cannot start or go on. The message says what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("training", message, 500)


def require_train_extra() -> None:
    if missing := [name for name in ("torch", "trl", "peft") if not find_spec(name)]:
        raise TrainingError(f'Training needs {missing[0]}. In the checkout: pip install ".[train]"')
