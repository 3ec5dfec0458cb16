"""What a run pays in tokens: its estimate, and the samples that are not scored."""

import re

import pytest
import torch

from forgerl_training.hooks import Hook
from forgerl_training.model.backend import resolve
from forgerl_training.run import train
from forgerl_training.token_estimate import CHARACTERS_PER_TOKEN, describe_tokens

DECISIONS = [{"env": "forge", "params": {"view": "evidence", "single_decision": True}}]


class Meter(Hook):
    """Counts the tokens that are read with gradients."""

    trained = 0

    def start(self, session, step):
        session.actor.model.get_input_embeddings().register_forward_pre_hook(self.count)

    def after_warmup_step(self, session, row):
        self.in_warmup = self.trained

    def samples(self, session, step, groups):
        self.prompts = {r.turns[0].decision.prompt_ids for group in groups for r in group.rollouts}
        return []

    def count(self, layer, inputs):
        self.trained += inputs[0].numel() * torch.is_grad_enabled()


def figures(config):
    lines = describe_tokens(config).splitlines()[1:3]
    return [
        int(n.replace(",", "")) for line in lines for n in re.findall(r" (\d[\d,]*) [twf]", line)
    ]


@pytest.mark.slow
def test_a_run_on_single_decisions_writes_freely_and_reads_each_prompt_once(configure, doors):
    warmup = {"rounds": 1, "policy": "tutor", "steps": 1, "episodes": 1, "batch_size": 1}
    settings = {"steps": 1, "groups": 1, "group_size": 4, "context": 8192, "warmup": warmup}
    run = train(configure(environments=DECISIONS, curriculum="single", **settings), [m := Meter()])
    assert run.config().decoding == "generate" and run.rows()[0]["turns"] == 1
    assert doors.curriculum()["single"]["forge"]["episodes"] == 4
    (prompt,) = m.prompts
    assert len(prompt) < m.trained - m.in_warmup <= len(prompt) + 4 * 6


def test_the_estimate_is_near_what_a_run_reads(configure):
    sums = [{"env": "rg/chain_sum"}]
    config = configure(environments=sums, steps=3, epochs=2, max_tokens=20)
    train(config, [meter := Meter()])
    # This model has a token for each byte, and its replies fill `max_tokens`.
    in_bytes = resolve(config.with_changes(max_tokens=round(20 / CHARACTERS_PER_TOKEN)))[0]
    assert meter.trained == pytest.approx(figures(in_bytes)[-1] * CHARACTERS_PER_TOKEN, rel=0.35)


def test_the_estimate_counts_a_groups_prompt_once_except_under_unsloth(configure):
    config = resolve(configure(environments=DECISIONS, group_size=8))[0]
    shared, plain = figures(config)[-1], figures(config.with_changes(backend="unsloth"))[-1]
    assert 7.5 < plain / shared < 8


def test_the_estimate_leaves_out_omitted_sections_and_prompts_that_are_not_trained_on(configure):
    config = resolve(configure(environments=DECISIONS))[0]
    *_, read, _, trained = figures(config)
    *_, shortened, _, _ = figures(config.with_changes(omit_sections=["preamble"]))
    *_, as_before, _, replies = figures(config.with_changes(lora={"tokens": "reply"}))
    assert shortened < 0.75 * read and as_before == read == trained
    assert replies == config.steps * config.groups * config.group_size * config.max_tokens


def test_an_environment_that_only_the_server_knows_gets_no_estimate(configure):
    assert "cannot be estimated" in describe_tokens(configure(environments=[{"env": "remote"}]))


def test_samples_with_no_advantage_are_not_scored_and_the_update_is_the_same(configure, weights):
    settings = {"groups": 8, "group_size": 2, "steps": 1, "environments": [{"env": "logic_maze"}]}
    meters = Meter(), Meter()
    skipping = train(configure("skipping", entropy=0, **settings), [meters[0]])
    scoring = train(configure("scoring", entropy=1e-12, **settings), [meters[1]])
    (row,), (other,) = skipping.rows(), scoring.rows()
    assert 0 < row["flat_groups"] < 1 and meters[0].trained < meters[1].trained
    assert row["grad_norm"] == pytest.approx(other["grad_norm"], rel=1e-4)
    torch.testing.assert_close(weights(skipping), weights(scoring), atol=1e-4, rtol=0)
