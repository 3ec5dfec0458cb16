"""EthicsSimulator: apply a stated charter to a dilemma."""

from forgerl_envs.arenas.ethics_simulator.arena import EthicsSimulator

__all__ = ["EthicsSimulator"]
