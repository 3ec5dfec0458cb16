"""DebateRing: a dialogue over a graph of arguments, judged by grounded semantics."""

from forgerl_envs.arenas.debate_ring.arena import DebateRing

__all__ = ["DebateRing"]
