"""Write or repair a function that is composed of drawn steps."""

from forgerl_envs.arenas.code_puzzle.arena import CodePuzzle

__all__ = ["CodePuzzle"]
