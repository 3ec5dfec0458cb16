"""The kinds of step from which a problem is composed. Importing a module registers its families."""

from forgerl_envs.arenas.code_puzzle.families import lists, numbers, totals, words
from forgerl_envs.arenas.code_puzzle.families.family import FAMILIES, Constant, Family, Kind, Value

__all__ = ["FAMILIES", "Constant", "Family", "Kind", "Value", "lists", "numbers", "totals", "words"]
