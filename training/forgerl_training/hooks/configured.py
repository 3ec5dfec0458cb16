"""The hooks that a config asks for. With none of their keys set, there is none."""

from collections.abc import Sequence

from forgerl.wire import EnvInfo
from forgerl_training.config import DEFAULT_INTERVAL, Evaluation, RunConfig
from forgerl_training.config_file.mix_members import rows_of
from forgerl_training.hooks import Hook
from forgerl_training.hooks.critique import SelfCritique
from forgerl_training.hooks.difficulty import Difficulty
from forgerl_training.hooks.evaluations import Evaluations
from forgerl_training.hooks.journal import Journal
from forgerl_training.hooks.mix import LeaningMix
from forgerl_training.hooks.rows import RowOrder
from forgerl_training.hooks.twins import Twins


def hooks_for(config: RunConfig, infos: Sequence[EnvInfo]) -> list[Hook]:
    """Checkpoints of format 1 keep their states in this order."""
    journal, evaluation = config.meta.journal_interval, config.evaluation.interval
    if evaluation is None:
        evaluation = journal or (DEFAULT_INTERVAL if config.evaluation != Evaluation() else 0)
    drawing: list[Hook | None] = [
        LeaningMix(config.environments) if config.mix == "progress" else None,
        Difficulty(config, infos) if config.difficulty_curve and not config.curriculum else None,
        RowOrder(infos) if any(rows_of(s, infos) for s in config.environments) else None,
    ]
    hooks: list[Hook | None] = [
        *(() if config.problems else drawing),
        Twins(config, infos) if config.twins else None,
        SelfCritique() if config.meta.self_critique else None,
        Evaluations(evaluation, infos) if evaluation else None,
        Journal(journal) if journal else None,
    ]
    return [hook for hook in hooks if hook]
