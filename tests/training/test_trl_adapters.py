import os
import pickle
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from forgerl import Client, ServerFailure
from forgerl import trl as adapters
from plugins.versioned import TOOLS
from support import ROOT

RIGHT = {"Sign A": "go", "Sign B": "go on", "Sign C": "stay"}


def trainer_for(model, tmp_path, changes=(), **options):
    from trl import GRPOConfig, GRPOTrainer

    settings = {"max_steps": 1, "max_completion_length": 5, "bf16": False, "logging_steps": 1}
    settings.update(changes)
    return adapters.portable(GRPOTrainer)(model, args=GRPOConfig(tmp_path, **settings), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "example", ["reward_function", "single_decisions", "rollout_func", "environment_factory"]
)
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


def test_the_reward_function_pays_a_single_decision_of_forge(doors, local):
    params = {"view": "evidence", "single_decision": True, "seed": 1}
    prompt = adapters.dataset(doors, "forge", 1, **params)[0]["prompt"]
    replies = [local.best_reply(local.reset("forge", **params)), "skip"]
    assert adapters.reward_function(doors)(prompts=[prompt] * 2, completions=replies) == [1, 0]


def test_the_reward_function_refuses_what_it_cannot_score(doors):
    reward = adapters.reward_function(doors)
    with pytest.raises(ValueError, match="more than one reply"):
        reward(prompts=[adapters.dataset(doors, "doors", 1)[0]["prompt"]], completions=["go"])
    with pytest.raises(ValueError, match=r"forgerl\.trl\.dataset"):
        reward(prompts=["a prompt of my own"], completions=["go"])


def test_rollouts_show_the_update_but_train_only_on_the_models_tokens(doors, tiny, tmp_path):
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
    update = twin.step(decode(tokens[:first]).removesuffix("<|im_end|>")).observation.update
    twin.step(decode(tokens[last:]).removesuffix("<|im_end|>"))
    turn = f"<|im_end|>\n<|im_start|>user\n{update}<|im_end|>\n<|im_start|>assistant\n"
    ended_by_itself = tokens[first - 1] == trainer.processing_class.eos_token_id
    assert decode(tokens[first - ended_by_itself : last]) == turn
    assert not any(mask[first:last])
    assert rollouts["episode_return"] == [twin.total_reward]
    trainer.train()
    assert trainer.state.log_history[0]["grad_norm"] > 0


def test_the_trainer_learns_from_a_sequence_that_holds_room_two_masked(
    client, local, tiny, tmp_path, monkeypatch
):
    import torch

    params = {"level": 3, "view": "compact"}
    start = local.reset("logic_maze", seed=0, **params)
    room_two, replies = start, []
    while not room_two.view.info["rooms_passed"]:
        replies.append(local.best_reply(room_two))
        room_two = local.step(room_two, replies[-1])
    trainer = trainer_for(
        tiny,
        tmp_path,
        {"per_device_train_batch_size": 2, "num_generations": 2},
        train_dataset=adapters.dataset(client, "logic_maze", 1, **params),
        rollout_func=adapters.rollout_func(client, max_turns=len(replies) + 1),
        reward_funcs=adapters.episode_reward,
    )
    tokenizer, script, batches = trainer.processing_class, iter([*replies, "A"]), []

    def generate(input_ids, **_):
        """A random model would never leave room one."""
        reply = torch.tensor([tokenizer.encode(next(script) + "<|im_end|>")] * len(input_ids))
        return torch.cat([input_ids, reply], dim=1)

    compute_loss = trainer.compute_loss
    monkeypatch.setattr(trainer.model, "generate", generate)
    monkeypatch.setattr(
        trainer, "compute_loss", lambda m, i, **k: batches.append(i) or compute_loss(m, i, **k)
    )
    trainer.train()
    tokens, mask = batches[0]["completion_ids"][0], batches[0]["tool_mask"][0].bool()
    new = set(room_two.view.prompt.splitlines()) - set(start.view.prompt.splitlines())
    assert len(new) > 2
    assert [line for line in new if line not in tokenizer.decode(tokens[~mask])] == []
    assert tokenizer.decode(tokens[mask]).split("<|im_end|>") == [*replies, "A", ""]


def test_rollouts_use_the_trainers_vllm_and_a_processors_tokenizer(plugged, tiny, tmp_path):
    """vLLM needs a GPU, so this stands in for TRL's wrapper of it."""
    from trl.chat_template_utils import qwen2_5_chat_template

    problems = adapters.dataset(plugged, "tally", 1)
    options = {"rollout_func": adapters.rollout_func(plugged)}
    trainer = trainer_for(
        tiny, tmp_path, train_dataset=problems, reward_funcs=adapters.episode_reward, **options
    )
    tokenizer, script = trainer.processing_class, iter(["add(5)", "stop()"])

    def generate(prompts, images, num_generations):
        reply = tokenizer.encode(next(script))
        return prompts, [reply], [[[-0.5]] * len(reply)], None

    trainer.use_vllm, trainer.vllm_generation = True, SimpleNamespace(generate=generate)
    trainer.processing_class = SimpleNamespace(
        tokenizer=tokenizer, chat_template=qwen2_5_chat_template
    )
    del trainer.generation_config
    rollouts = trainer.rollout_func([problems[0]["prompt"]], trainer)
    assert rollouts["episode_return"] == [1]
    assert rollouts["logprobs"] == [[-0.5 * by_model for by_model in rollouts["env_mask"][0]]]
    assert '"name": "add"' in tokenizer.decode(rollouts["prompt_ids"][0])
    assert "<tool_response>\nAdded." in tokenizer.decode(rollouts["completion_ids"][0])


def test_the_model_is_given_the_environments_own_tools(plugged, tiny_maker, tmp_path):
    from transformers.utils import get_json_schema
    from trl.chat_template_utils import qwen2_5_chat_template

    with Client(plugged.url) as client:
        factory = adapters.environment_factory(client)
        problems = adapters.dataset(client, "tally", 1)
        model = tiny_maker(tmp_path / "model", qwen2_5_chat_template)
        trainer = trainer_for(model, tmp_path, train_dataset=problems, environment_factory=factory)
        add, stop = (get_json_schema(tool) for tool in trainer.tools)
        assert (add, stop["function"]["name"]) == (TOOLS[0], "stop")
        trainer.train()
        for make in (
            pickle.loads(pickle.dumps(factory)),
            adapters.environment_factory(client, "tally"),
        ):
            environment = pickle.loads(pickle.dumps(make()))
            environment.reset(**problems[0])
            assert environment.add(amount=5) == "Added.\n\nTotal: 5"
            environment.stop()
            assert environment.get_reward() == 1
    with pytest.raises(ValueError, match=r"environment_factory\(client, env\)"):
        adapters.ToolEnvironment(plugged).reset(**problems[0])


def test_a_template_without_tool_calls_gets_advice(doors, tiny, tmp_path):
    problems, factory = adapters.dataset(doors, "doors", 1), adapters.environment_factory(doors)
    with pytest.raises(ValueError, match="rollout_func"):
        trainer_for(tiny, tmp_path, train_dataset=problems, environment_factory=factory)


def test_the_functions_can_be_pickled(plugged):
    (row,) = adapters.dataset(plugged, "double", 1, seed=1)
    adapted = [adapters.reward_function(plugged), adapters.rollout_func(plugged)]
    reward, rollouts = pickle.loads(pickle.dumps(adapted))
    assert reward(prompts=[row["prompt"]], completions=["200"]) == [1]
    assert callable(rollouts)


@pytest.mark.slow
def test_two_processes_whose_episodes_differ_in_length_stay_in_step(tiny, server_url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    group |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    command = [
        sys.executable,
        Path(__file__).with_name("trl_in_two_processes.py"),
        tiny,
        server_url,
    ]
    processes = [
        subprocess.Popen(
            command,
            cwd=tmp_path,
            env={**os.environ, **group, "RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    printed = [process.communicate(timeout=600)[0].splitlines()[-1] for process in processes]
    assert printed == ["generated 3 times"] * 2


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
