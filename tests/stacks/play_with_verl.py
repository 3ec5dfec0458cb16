"""Runs verl's own worker on exported rows, with a scripted engine. Nothing starts Ray."""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
import verl
from hydra import compose, initialize_config_dir
from pyarrow import parquet
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.workers.rollout.replica import TokenOutput

model, loops, games = json.load(sys.stdin)


class Engine:
    def __init__(self, replies):
        self.replies, self.prompts = replies, []

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        step = len(self.prompts)
        self.prompts.append(prompt_ids)
        if self.replies[step] is None:
            return TokenOutput(token_ids=[], stop_reason="aborted")
        tokens = [*self.tokenizer.encode(self.replies[step]), self.tokenizer.eos_token_id]
        tokens = tokens[: sampling_params["max_tokens"]]
        versions = {"min_global_steps": step, "max_global_steps": step}
        return TokenOutput(token_ids=tokens, log_probs=[-0.5] * len(tokens), extra_fields=versions)


async def play(file, replies, prompt_length, response_length):
    overrides = [
        f"actor_rollout_ref.model.path={model}",
        "actor_rollout_ref.rollout.name=vllm",
        "actor_rollout_ref.rollout.calculate_log_probs=true",
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path={loops}",
        "actor_rollout_ref.rollout.agent.default_agent_loop=forgerl",
        f"data.max_prompt_length={prompt_length}",
        f"data.max_response_length={response_length}",
    ]
    with initialize_config_dir(
        str(Path(verl.__file__).parent / "trainer/config"), version_base=None
    ):
        config = compose("ppo_trainer", overrides)
    engine = Engine(replies)
    worker = AgentLoopWorker(config, engine)
    engine.tokenizer = worker.tokenizer
    (row,) = parquet.read_table(file).to_pylist()
    columns = {"raw_prompt": row["prompt"], "reward_model": row["reward_model"]}
    batch = verl.DataProto(
        non_tensor_batch={key: np.fromiter([value], object) for key, value in columns.items()}
    )
    try:
        out = await worker.generate_sequences(batch)
    except (ValueError, RuntimeError) as error:
        return str(error)
    tensors, fields = out.batch[0], out.non_tensor_batch
    sequence = tensors["input_ids"][tensors["attention_mask"].bool()].tolist()
    written = tensors["response_mask"].bool()
    return {
        "score": tensors["rm_scores"].sum().item(),
        "acc": fields["acc"][0],
        "written": worker.tokenizer.decode(tensors["responses"][written]),
        "whole": worker.tokenizer.decode(sequence),
        "continues": all(sequence[: len(prompt)] == prompt for prompt in engine.prompts),
        "logprobs": bool((tensors["rollout_log_probs"] == -0.5 * written).all()),
        "versions": [fields[f"{end}_global_steps"][0] for end in ("min", "max")],
    }


async def main():
    return [await play(*game) for game in games]


print(json.dumps(asyncio.run(main())))
