import runpy
import subprocess
import sys

import pytest

from forgerl import ServerFailure
from forgerl import trl as adapters
from support import ROOT

RIGHT = {"Sign A": "go", "Sign B": "go on", "Sign C": "stay"}


def trainer_for(model, tmp_path, **options):
    from trl import GRPOConfig, GRPOTrainer

    settings = {"max_steps": 1, "max_completion_length": 5, "bf16": False, "logging_steps": 1}
    return adapters.portable(GRPOTrainer)(model, args=GRPOConfig(tmp_path, **settings), **options)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["reward_function", "rollout_func", "environment_factory"])
def test_each_example_trains(example, tiny_maker, doors_url, tmp_path, monkeypatch):
    from trl.chat_template_utils import qwen2_5_chat_template

    model = tiny_maker(tmp_path / "model", qwen2_5_chat_template)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORGERL_URL", doors_url)
    monkeypatch.setattr(sys, "argv", ["example", model, "1"])
    state = runpy.run_path(str(ROOT / "examples" / f"trl_{example}.py"))["trainer"].state
    assert state.global_step == 1
    assert any(log.get("reward") is not None for log in state.log_history)


def test_the_reward_function_pays_the_right_answer_to_the_prompts_own_problem(doors, local):
    prompts = [row["prompt"] for row in adapters.dataset(doors, "rg/chain_sum", 2, seed=5)]
    answer = local.best_reply(local.reset("rg/chain_sum", seed=5))
    replies = [[{"role": "assistant", "content": answer}]] * 2
    assert adapters.reward_function(doors)(prompts=prompts, completions=replies) == [1, 0]


def test_the_reward_function_refuses_what_it_cannot_score(doors):
    reward = adapters.reward_function(doors)
    with pytest.raises(ValueError, match="more than one reply"):
        reward(prompts=[adapters.dataset(doors, "doors", 1)[0]["prompt"]], completions=["go"])
    with pytest.raises(ValueError, match=r"forgerl\.trl\.dataset"):
        reward(prompts=["a prompt of my own"], completions=["go"])


def test_rollouts_show_the_feedback_but_train_only_on_the_models_tokens(doors, tiny, tmp_path):
    problems = adapters.dataset(doors, "doors", 1, free_text=True)
    trainer = trainer_for(
        tiny,
        tmp_path,
        train_dataset=problems,
        rollout_func=adapters.rollout_func(doors),
        reward_funcs=adapters.episode_reward,
    )
    rollouts = trainer.rollout_func([problems[0]["prompt"]], trainer)
    (tokens,), (mask,) = rollouts["completion_ids"], rollouts["env_mask"]
    first, last = mask.index(0), len(mask) - mask[::-1].index(0)
    decode = trainer.processing_class.decode
    twin = doors.reset("doors", seed=0, free_text=True)
    feedback = twin.step(decode(tokens[:first], skip_special_tokens=True)).observation.feedback
    twin.step(decode(tokens[last:], skip_special_tokens=True))
    turn = f"<|im_end|>\n<|im_start|>user\n{feedback}<|im_end|>\n<|im_start|>assistant\n"
    ended_by_itself = tokens[first - 1] == trainer.processing_class.eos_token_id
    assert decode(tokens[first - ended_by_itself : last]) == turn
    assert not any(mask[first:last])
    assert rollouts["episode_return"] == [twin.total_reward]
    trainer.train()
    assert trainer.state.log_history[0]["grad_norm"] > 0


def test_the_tool_plays_the_episode_of_its_row(doors):
    (row,) = adapters.dataset(doors, "doors", 1, seed=3)
    environment = adapters.environment_factory(doors)()
    environment.reset(**row)
    feedback = environment.act(RIGHT[row["prompt"][0]["content"]])
    environment.act(RIGHT[f"Sign {feedback[-1]}"])
    assert environment.act("go") == "The episode is over."
    assert environment.get_reward() == 2


def test_an_outage_during_a_tool_call_never_becomes_a_reward(doors):
    (row,) = adapters.dataset(doors, "doors", 1, seed=1, odd_seeds_fail=True)
    environment = adapters.environment_factory(doors)()
    environment.reset(**row)
    environment.act("go")
    for call in (lambda: environment.act("go"), environment.get_reward):
        with pytest.raises(ServerFailure, match="jammed"):
            call()


def test_importing_the_adapters_loads_nothing_heavy():
    code = "import sys, forgerl.trl; print({'torch', 'trl', 'datasets'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
