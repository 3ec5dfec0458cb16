"""The gradients that the optimizer gets, against a loss written out with the model's plain pass."""

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from forgerl_training.grpo.advantages import samples
from forgerl_training.hooks import Hook
from forgerl_training.model import trie
from forgerl_training.run import train
from training.vllm_stand_in import Engine, serving

SETTINGS = {"params": {"free_text": True}, "groups": 1, "group_size": 4, "max_tokens": 4}
SETTINGS |= {"temperature": 0.8, "entropy": 0.05, "kl": 0.2, "clip": 0.2, "epochs": 2}
SETTINGS |= {"learning_rate": 0.02, "max_grad_norm": 1e6, "decoding": "generate"}


class Recorder(Hook):
    """Keeps each update's samples, and each optimizer step's weights and gradients."""

    def start(self, session, step):
        self.model, self.updates, self.weights, self.gradients = session.actor.model, [], [], []
        self.trained = [weight for weight in self.model.parameters() if weight.requires_grad]

    def samples(self, session, step, groups):
        self.updates.append(samples(groups, 0.8, 0.1))
        return []

    def before_step(self, *_):
        self.weights.append([weight.detach().clone() for weight in self.trained])
        self.gradients.append(torch.cat([weight.grad.flatten() for weight in self.trained]))

    def score(self, version, found):
        """Each token's log-probability and entropy, under the weights before that step."""
        for weight, value in zip(self.trained, self.weights[version], strict=True):
            weight.data = value
        decisions = [sample.decision for sample in found]
        logits = [
            self.model(torch.tensor([d.prompt_ids + d.token_ids])).logits[
                0, len(d.prompt_ids) - 1 : -1
            ]
            for d in decisions
        ]
        distribution = torch.distributions.Categorical(logits=torch.cat(logits) / 0.8)
        tokens = torch.tensor([token for decision in decisions for token in decision.token_ids])
        return distribution.log_prob(tokens), distribution.entropy()

    def expected(self, update, epoch, staleness):
        found = self.updates[update]
        with torch.no_grad():
            versions = (0, 2 * (update - staleness), 2 * update)
            reference, sampled, old = (self.score(version, found)[0] for version in versions)
        now, entropy = self.score(2 * update + epoch, found)
        advantage = torch.tensor([s.advantage for s in found for _ in s.decision.token_ids])
        ratio, weight = (now - old).exp(), (old - sampled).exp().clamp(max=3)
        gain = weight * torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
        kl = ratio * ((reference - now).exp() - (reference - now) - 1)
        loss = (0.2 * kl - gain - 0.05 * entropy).mean()
        return torch.cat([part.flatten() for part in torch.autograd.grad(loss, self.trained)])


def record(config):
    recorder = Recorder()
    with register_optimizer_step_pre_hook(recorder.before_step):
        train(config, [recorder])
    return recorder


@pytest.mark.parametrize(
    ("changes", "releases"),
    [
        ({"batch_tokens": 1}, trie.TESTED_RELEASES),
        ({"history": "conversation"}, trie.TESTED_RELEASES),
        ({"history": "conversation"}, ()),
        ({"finetune": "full", "learning_rate": 1e-3}, trie.TESTED_RELEASES),
    ],
    ids=["small passes", "conversation", "public reader", "full"],
)
def test_on_policy_gradients_are_those_of_the_reference_loss(
    configure, monkeypatch, changes, releases
):
    monkeypatch.setattr(trie, "TESTED_RELEASES", releases)
    recorder = record(configure(**SETTINGS | changes))
    for step, found in enumerate(recorder.gradients):
        assert found.norm() > 0.01
        expected = recorder.expected(*divmod(step, 2), staleness=0)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)
    assert len(recorder.gradients) == 4


def test_gradients_one_update_stale_are_corrected_by_the_samplers_probabilities(configure, tiny):
    with serving(Engine(tiny)) as url:
        recorder = record(configure(**SETTINGS, sampler="vllm", vllm={"url": url, "overlap": 1}))
    for epoch in (0, 1):
        found = recorder.gradients[2 + epoch]
        torch.testing.assert_close(found, recorder.expected(1, epoch, 1), atol=1e-4, rtol=1e-3)
        assert (found - recorder.expected(1, epoch, 0)).norm() > 0.05 * found.norm()
