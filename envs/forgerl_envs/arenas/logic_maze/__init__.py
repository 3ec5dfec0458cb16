"""LogicMaze: find the way through rooms of locked gates, on the word of guides who may lie."""

from forgerl_envs.arenas.logic_maze.arena import LogicMaze

__all__ = ["LogicMaze"]
