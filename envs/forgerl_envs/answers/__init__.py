"""The one answer reader. Everything here takes time linear in the length of the reply."""

from forgerl_envs.answers.markup import normalise, unwrap
from forgerl_envs.answers.numbers import read_number
from forgerl_envs.answers.reader import final_answer, without_thinking

__all__ = ["final_answer", "normalise", "read_number", "unwrap", "without_thinking"]
