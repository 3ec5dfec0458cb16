"""Generated services as the evidence view poses them: the same projects, with subtler faults."""

from forgerl_envs.forge.project.varied.services import SERVICES

__all__ = ["SERVICES"]
