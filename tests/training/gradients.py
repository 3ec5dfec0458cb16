"""Trains in a fresh process, and saves the gradients that the optimizer was given.

python gradients.py CONFIG_JSON... With UNSLOTH_ALLOW_CPU set, it uses Unsloth's trainer.
"""

import json
import os
import sys

if os.environ.get("UNSLOTH_ALLOW_CPU"):
    from unsloth.models.rl import _patch_trl_rl_trainers

    # Unsloth does this by itself on a GPU.
    _patch_trl_rl_trainers("grpo_trainer")

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from forgerl_training.config import parse_config
from forgerl_training.hooks import Hook
from forgerl_training.run import train

gradients = []


def keep(optimizer, *_):
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    gradients.append(torch.cat([weight.grad.flatten() for weight in weights]))


class Describe(Hook):
    def after_update(self, session, step, row):
        trainer = sys.modules["forgerl_training.learner.trainer"].ForgeTrainer
        found = {
            "gradients": gradients,
            "trl": sys.modules["trl"].__version__,
            "base": trainer.__base__.__name__,
            "layers": sorted({type(module).__name__ for module in session.actor.model.modules()}),
        }
        torch.save(found, session.folder.path / "found.pt")


register_optimizer_step_pre_hook(keep)
for config in sys.argv[1:]:
    gradients.clear()
    train(parse_config(json.loads(config)), [Describe()])
