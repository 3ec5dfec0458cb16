"""The one rule for reading replies. Everything here takes time linear in a reply's length."""

from forgerl_envs.answers.choices import ChoiceReader
from forgerl_envs.answers.markup import normalise, unwrap
from forgerl_envs.answers.numbers import read_number
from forgerl_envs.answers.reader import Answer, final_answer, find_answer
from forgerl_envs.answers.reasoning import excerpt, without_thinking
from forgerl_envs.answers.sentences import final_number, number_in, word_in
from forgerl_envs.answers.vocabulary import vocabulary

__all__ = [
    "Answer",
    "ChoiceReader",
    "excerpt",
    "final_answer",
    "final_number",
    "find_answer",
    "normalise",
    "number_in",
    "read_number",
    "unwrap",
    "vocabulary",
    "without_thinking",
    "word_in",
]
