"""Episodes of one reply: a script plays up to a drawn state, and the hidden state judges."""

from forgerl_envs.forge.single_decisions.draw import draw_decision
from forgerl_envs.forge.single_decisions.judge import judge_decision

__all__ = ["draw_decision", "judge_decision"]
