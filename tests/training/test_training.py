import json
from contextlib import closing
from statistics import fmean

import pytest
import torch

from forgerl import RequestRefused
from forgerl_envs.keyed import Key
from forgerl_training.errors import TrainingError
from forgerl_training.evaluation import evaluate
from forgerl_training.grpo.groups import Assignment
from forgerl_training.grpo.samples import Sample, loss_terms
from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook
from forgerl_training.policies import load_policy
from forgerl_training.run import train


def success(client, model):
    with closing(load_policy(f"hf:{model}")) as policy:
        return evaluate(client, policy, {"env": "doors", "split": "test"}, 40).success_rate.value


def test_grpo_alone_teaches_a_random_model_the_game(configure, doors, tiny):
    run = train(configure(steps=30, groups=4, epochs=2, lora={"layers": 2}, entropy=0.1))
    assert success(doors, tiny) < 0.5
    assert success(doors, run.path) == 1


def test_the_warm_up_alone_teaches_the_game(configure, doors):
    warmup = {"rounds": 2, "steps": 25, "learning_rate": 5e-3}
    run = train(configure(steps=0, warmup=warmup, lora={"layers": 2}))
    assert [row["step"] for row in run.rows("warmup.jsonl")] == list(range(1, 51))
    assert success(doors, run.path) == 1


def test_free_generation_learns(configure):
    rows = train(configure(params={"free_text": True}, steps=15, learning_rate=1e-2)).rows()
    rewards = [row["reward"] for row in rows]
    assert fmean(rewards[-3:]) > fmean(rewards[:3]) + 0.2


class Capture(Hook):
    """Keeps the first update's groups, and adds a sample of its own."""

    def start(self, session, step):
        self.actor = session.actor
        self.before = {n: w.detach().clone() for n, w in session.actor.model.named_parameters()}

    def samples(self, session, step, groups):
        self.groups = groups
        self.extra = Sample(session.actor.write(["Why?"], Key(), 6)[0], 0.5)
        return [self.extra]


def test_the_gradient_is_the_policy_gradient_whatever_the_batch_size(configure):
    from forgerl_training.grpo.advantages import samples

    hook = Capture()
    (row,) = train(configure(steps=1, entropy=0.3, batch_tokens=1), [hook]).rows()
    model = hook.actor.model
    model.load_state_dict(hook.before, strict=False)
    everything = [*samples(hook.groups, 0.8, 0.1), hook.extra]
    objective = 0
    for sample in everything:
        scores = hook.actor.score([sample.decision], 1.0)
        objective += (sample.advantage * scores.log_probs + 0.3 * scores.entropies).sum()
    (objective / sum(loss_terms(sample.decision) for sample in everything)).backward()
    norm = torch.cat([w.grad.flatten() for w in model.parameters() if w.requires_grad]).norm()
    assert row["grad_norm"] == pytest.approx(norm.item(), rel=1e-3)
    assert row["samples"] == 2 * 8 * 2 + 1


def test_later_epochs_are_clipped_and_kl_is_measured_from_the_warmed_up_model(configure):
    warm = {"rounds": 1, "steps": 3, "learning_rate": 1e-2}
    single = train(configure("one", kl=0.1, warmup=warm)).rows()
    assert [row["clipped"] for row in single] == [0, 0]
    assert single[0]["kl"] == pytest.approx(0, abs=1e-6)
    assert single[1]["kl"] > 1e-4
    several = train(configure("three", epochs=3, learning_rate=0.03)).rows()
    assert [row["step"] for row in several] == [1, 2]
    assert several[0]["clipped"] > 0


def test_a_mix_is_reported_by_environment_level_and_component(configure):
    mix = [{"env": "doors", "params": {"level": 2}}, {"env": "logic_maze"}]
    run = train(configure(environments=mix, groups=6, steps=1))
    (row,) = run.rows()
    parts = row["environments"]
    assert {env: list(part["levels"]) for env, part in parts.items()} == {
        "doors": ["2"],
        "logic_maze": ["1"],
    }
    assert sum(part["episodes"] for part in parts.values()) == 48
    assert sum(row["rewards"].values()) == pytest.approx(row["reward"])
    assert [s.params.get("view") for s in run.config().environments] == [None, "compact"]


def test_the_run_folder_holds_records_that_replay_and_an_adapter_for_plain_peft(configure, doors):
    from peft import AutoPeftModelForCausalLM

    hook = Capture()
    run = train(configure(), [hook])
    records = run.rows("records.jsonl")
    assert [doors.restore(record).done for record in records] == [True, True]
    assert "trl" in json.loads((run.path / "versions.json").read_text())["packages"]
    assert 0 < json.loads((run.path / "summary.json").read_text())["server_share"] < 1
    tokens = torch.tensor([[1, 2, 3]])
    loaded = AutoPeftModelForCausalLM.from_pretrained(run.adapter)
    torch.testing.assert_close(loaded(tokens).logits, hook.actor.model(tokens).logits)
    with loaded.disable_adapter():
        assert not torch.allclose(loaded(tokens).logits, hook.actor.model(tokens).logits)


def test_hooks_choose_the_resets_hear_the_results_and_may_stop_the_run(configure):
    class Director(Hook):
        def plan(self, session, step, planned):
            return [Assignment({"env": "doors", "seed": 7, "level": step}, preface="Hint. ")]

        def samples(self, session, step, groups):
            self.prompts = {rollout.turns[0].observation.prompt for rollout in groups[0].rollouts}
            return []

        def observe(self, session, step, outcomes):
            self.levels = [outcome.level for outcome in outcomes]

        def after_update(self, session, step, row):
            row["levels"] = self.levels
            session.stopping = step == 2

    hook = Director()
    assert [row["levels"] for row in train(configure(steps=9), [hook]).rows()] == [[1], [2]]
    (prompt,) = hook.prompts
    assert prompt.startswith("Hint. Sign")


def test_report_to_reaches_the_named_integration(configure, monkeypatch):
    from transformers import TrainerCallback
    from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

    logged = []

    class Tracker(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            logged.append(logs["reward"])

    monkeypatch.setitem(INTEGRATION_TO_CALLBACK, "tracker", Tracker)
    assert [row["reward"] for row in train(configure(report_to=["tracker"])).rows()] == logged


@pytest.mark.parametrize("changes", [{"load_in_4bit": True}, {"precision": "bfloat16"}])
def test_lower_precisions_train_a_float32_adapter(configure, weights, changes):
    run = train(configure(**changes))
    assert all(row["grad_norm"] > 0 for row in run.rows())
    assert weights(run).dtype == torch.float32


def test_a_refused_reset_parameter_is_named_before_any_model_loads(configure):
    with pytest.raises(RequestRefused, match="nearest valid one is 'level'"):
        train(configure(model="/no/such/model", params={"levle": 2}))


def test_a_missing_model_gets_one_clear_error(configure):
    with pytest.raises(TrainingError, match="Cannot load the model '/no/such/model'"):
        train(configure(model="/no/such/model"))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("constant", [1, 1, 1, 1]),
        ("linear", [1, 0.9, 0.5, 0.45]),
        ("cosine", [1, 0.9755, 0.5, 0.4218]),
        ("cosine_warmup", [0.5, 1, 0.5868, 0.5]),
    ],
)
def test_learning_rate_schedules_span_the_updates_after_the_warm_up(configure, schedule, expected):
    warmup = {"rounds": 1, "steps": 5}
    config = configure(steps=10, epochs=2, warmup=warmup, learning_rate_schedule=schedule)
    factors = [Timeline(config).rate(5 + taken) / config.learning_rate for taken in (0, 2, 10, 11)]
    assert factors == pytest.approx(expected, abs=1e-4)


def test_steps_that_the_loss_scaler_skips_do_not_delay_the_schedule(
    configure, weights, monkeypatch
):
    warmup = {"rounds": 1, "episodes": 2, "steps": 2, "learning_rate": 0.01}
    config = configure(warmup=warmup, learning_rate=0.001, learning_rate_schedule="linear")
    plain = train(config)
    # Only a GPU has a loss scaler. Here each step is taken, and reported as skipped.
    monkeypatch.setattr("accelerate.Accelerator.optimizer_step_was_skipped", True)
    skipped = train(config.with_changes(output=f"{config.output}-skipped"))
    assert [row["learning_rate"] for row in skipped.rows()] == pytest.approx([0.001, 0.0005])
    torch.testing.assert_close(weights(skipped), weights(plain))
