"""Checks every CUDA path of the trainer, offline, and prints a line of JSON for each check.

The model has random weights in the shape of Qwen2.5-Coder-3B, so memory and speed per token are
realistic and rewards mean nothing. Each back end and precision runs in a process of its own, with
at most 15 GB of the GPU and its share of the time. A failure is reported, and the rest go on.
`--device cpu --tiny` checks only this script.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from forgerl import Client
from forgerl.rollouts import Decision
from forgerl_envs.forge.views.summary import COMPACT_PREFIX
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.config_file import read_config
from forgerl_training.evaluation import evaluate
from forgerl_training.local_server import LocalServer
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import PolicySettings, load_policy
from forgerl_training.run import train
from forgerl_training.run_folder import WARMUP, RunFolder

CAP_BYTES = 15e9
SECONDS = 3600
MAX_GAP = 0.1
"""Of the mean difference between sampled and scored log-probabilities, in nats."""
MIN_COSINE = 0.98
"""Between two gradients that are equal but for rounding."""
MIN_LOSS_DROP = 0.1
"""Over a short warm-up, in nats."""
SHAPE = {
    "vocab_size": 151_936,
    "hidden_size": 2048,
    "intermediate_size": 11_008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}
TINY = SHAPE | {"vocab_size": 512, "hidden_size": 64, "intermediate_size": 64}
TINY |= {"num_hidden_layers": 1}
MAZE = {"env": "logic_maze", "params": {"view": "compact", "tree_depth": 1}}
PACKAGES = ("torch", "transformers", "trl", "peft", "bitsandbytes", "unsloth", "unsloth_zoo")
DECISIONS = {"env": "forge", "params": {"view": "evidence", "single_decision": True, "level": 3}}
RECIPE = Path(__file__).parent.parent / "training" / "configs" / "forge_t4.yaml"
Figures = dict[str, Any]


def write_random_model(folder: Path, shape: dict[str, Any], device: str, texts: list[str]) -> None:
    """With a small tokenizer that is fitted to these texts."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen2Config

    core = ByteLevelBPETokenizer()
    size = min(shape["vocab_size"] - 2, 1500)
    core.train_from_iterator(texts, vocab_size=size, min_frequency=1, show_progress=False)
    folder.mkdir()
    core.save(str(folder / "tokenizer.json"))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), eos_token="<|end|>", pad_token="<|pad|>"
    )
    tokenizer.save_pretrained(folder)
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(Qwen2Config(**shape, **ids), dtype=torch.float16)
    model.save_pretrained(folder)


def update(config: RunConfig, resume: bool = False) -> Figures:
    rows = train(config, resume=resume).rows()
    assert len(rows) == config.steps, f"{len(rows)} updates were logged."
    norms = [row["grad_norm"] for row in rows]
    # The loss scaler of float16 may skip the first steps, so one good gradient is enough.
    assert any(norms), f"No gradient was finite and non-zero: {norms}."
    gaps = [row["sampler_gap"] for row in rows if config.decoding == "generate"]
    assert all(gap < MAX_GAP for gap in gaps), f"The sampler's gaps, by update, are {gaps}."
    return {"grad_norms": norms, "sampler_gaps": gaps}


def learn(config: RunConfig) -> Figures:
    """A gradient can be finite and wrong, and a sampler can miss a change of the weights."""
    figures = update(config)
    first, *_, last = (row["loss"] for row in RunFolder(Path(config.output)).rows(WARMUP))
    assert first - last > MIN_LOSS_DROP, f"The warm-up's loss went from {first} to {last}."
    return figures | {"warmup_losses": [first, last]}


def compare_log_probs(config: RunConfig) -> Figures:
    """Prompts of mixed length are padded for sampling, which a back end may get wrong."""
    actor = load_actor(config)
    prompts = [COMPACT_PREFIX * times + "?" for times in (0, 1, 1, 3, 12)]
    gaps = []
    for decision in actor.write(prompts, Key(), max_tokens=8):
        with torch.no_grad():
            scored = actor.score([decision], config.temperature).log_probs[0].cpu()
        gaps.append((scored - torch.tensor(decision.logprobs)).abs().mean().item())
    assert all(gap < MAX_GAP for gap in gaps), f"The gaps, by prompt length, are {gaps}."
    return {"gaps": gaps}


def compare_shared_prompt(config: RunConfig) -> Figures:
    """A group's replies in one pass, against each in a pass of its own, with checkpointing on."""
    actor = load_actor(config)
    group = actor.write([COMPACT_PREFIX * 8] * 4, Key(), max_tokens=8)
    if config.backend == "transformers" and config.device == "cuda":
        actor.model.gradient_checkpointing_enable({"use_reentrant": False})
    actor.model.train()
    weights = [weight for weight in actor.model.parameters() if weight.requires_grad]

    def score(runs: list[list[Decision]]) -> tuple[torch.Tensor, torch.Tensor]:
        actor.model.zero_grad()
        terms = []
        for run in runs:
            scores = actor.score(run, config.temperature)
            scores.log_probs.sum().backward()
            terms.append(scores.log_probs.detach()[scores.mask > 0])
        return torch.cat(terms), torch.cat([weight.grad.flatten().float() for weight in weights])

    together, alone = score([group]), score([[decision] for decision in group])
    gap = (together[0] - alone[0]).abs().mean().item()
    cosine = torch.cosine_similarity(together[1], alone[1], dim=0).item()
    assert gap < MAX_GAP and cosine > MIN_COSINE, f"The gap is {gap}, and the cosine {cosine}."
    return {"gap": gap, "gradient_cosine": cosine}


def run_recipe(config: RunConfig) -> Figures:
    """The T4 recipe's sizes on tier-3 decisions, so the peak memory is the recipe's."""
    figures, run = update(config), RunFolder(Path(config.output))
    saved = len(list(run.checkpoints.glob("checkpoint-*")))
    assert saved > config.steps, f"`save_minutes` was due at each step, and {saved} were saved."
    return figures | {"update_seconds": [row["seconds"] for row in run.rows()]}


def skip_flat_groups(config: RunConfig) -> Figures:
    """An update in which nearly nothing is scored must still pass the loss scaler."""
    rows = train(config).rows()
    norms = [row["grad_norm"] for row in rows if row["flat_groups"] == 1]
    assert norms and set(norms) == {0}, f"The gradients of flat updates were {norms}."
    return {"grad_norms": norms}


def evaluate_adapter(config: RunConfig) -> Figures:
    policy = load_policy(f"hf:{config.output}/adapter", PolicySettings(max_tokens=4))
    with closing(policy), Client(str(config.url)) as client:
        summary = evaluate(client, policy, {"env": MAZE["env"], **MAZE["params"]}, 2)
    return {"success_rate": summary.success_rate.value}


def checks(config: RunConfig, only: list[str]) -> dict[str, Callable[[], Figures]]:
    def named(name: str, **changes: Any) -> RunConfig:
        return config.with_changes(output=f"{config.output}/{name}", **changes)

    warmup = {"rounds": 1, "episodes": 1, "steps": 1, "batch_size": 2}
    lesson = warmup | {"steps": 12, "batch_size": 4, "learning_rate": 1e-3}
    conversation = named("conversation", history="conversation", kl=0.01)
    recipe = read_config(RECIPE)
    sizes = recipe.model_dump(include={"max_tokens", "context", "groups", "group_size"})
    decisions = named(
        "decisions",
        **(sizes if config.device == "cuda" else {"group_size": 2, "context": 8192}),
        environments=[DECISIONS],
        warmup=warmup | {"policy": recipe.warmup.policy, "episodes": 2, "label_smoothing": 0},
        save_minutes=1e-9,
        keep_checkpoints=config.steps + 1,
    )
    found: dict[str, Callable[[], Figures]] = {
        "log_probs": partial(compare_log_probs, config),
        "shared_prompt": partial(compare_shared_prompt, config),
        "single_decisions": partial(run_recipe, decisions),
        "flat_groups": partial(skip_flat_groups, named("flat", entropy=0)),
        "choice": partial(update, named("choice", decoding="choice", warmup=warmup)),
        "generation": partial(learn, named("generation", warmup=lesson, learning_rate=3e-4)),
        "conversation": partial(update, conversation),
        "resume": partial(update, conversation.with_changes(steps=config.steps + 1), resume=True),
        "evaluation": partial(evaluate_adapter, conversation),
    }
    if config.backend != "unsloth":
        replies = named("replies", lora={"tokens": "reply"}, warmup=lesson, learning_rate=3e-4)
        found["reply_adapter"] = partial(learn, replies)
    return {name: check for name, check in found.items() if name in only or not only}


def work(config: RunConfig, only: list[str], results: Path) -> None:
    """The checks of one back end and precision, in this process."""
    if config.backend == "unsloth":
        import unsloth  # noqa: F401  It must come before transformers.
    cuda = config.device == "cuda"
    if cuda:
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, CAP_BYTES / total))
    for name, check in checks(resolve(config)[0], only).items():
        started = time.monotonic()
        try:
            found = {"status": "passed", **check()}
        except Exception as error:
            traceback.print_exc()
            found = {"status": "failed", "reason": f"{type(error).__name__}: {error}"[:500]}
        found["seconds"] = time.monotonic() - started
        gc.collect()
        if cuda:
            found["peak_gb"] = torch.cuda.max_memory_reserved() / 1e9
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        with results.open("a") as file:
            print(json.dumps({"check": name, **found}), file=file)


def in_own_process(config: RunConfig, only: list[str], seconds: float) -> Iterator[Figures]:
    results = Path(f"{config.output}.jsonl")
    results.touch()
    command = [sys.executable, __file__, *only, "--work", config.model_dump_json(), str(results)]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    try:
        done = subprocess.run(command, stdout=sys.stderr, env=offline, timeout=seconds, check=False)
        reason = f"Its process ended with status {done.returncode}."
    except subprocess.TimeoutExpired:
        reason = f"It was not finished within {seconds:.0f} s."
    found = {row["check"]: row for row in map(json.loads, results.read_text().splitlines())}
    for name in checks(config, only):
        yield found.get(name, {"check": name, "status": "failed", "reason": reason})


def variants(device: str) -> dict[tuple[str, str], str | None]:
    """Each back end and precision, with the reason to skip it if there is one."""
    if device == "cpu":
        return {("transformers", "float32"): None}
    bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    precisions = {"float16": None, "bfloat16": None if bfloat16 else "This GPU has no bfloat16."}
    backends = {"transformers": None}
    backends |= {"unsloth": None if find_spec("unsloth") else "Unsloth is not installed."}
    return {(b, p): backends[b] or precisions[p] for b in backends for p in precisions}


def describe(device: str) -> str:
    hardware = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    versions = [f"{name} {version(name)}" for name in PACKAGES if find_spec(name)]
    return f"{hardware}, with {', '.join(versions)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    which = "By default all. `resume` and `evaluation` need `conversation`."
    parser.add_argument("checks", nargs="*", help=which)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--tiny", action="store_true", help="Random weights of a tiny shape.")
    parser.add_argument("--model", help="A model that is on disk, in place of random weights.")
    parser.add_argument("--backend", choices=["auto", "unsloth", "transformers"], default="auto")
    parser.add_argument("--precision", choices=["auto", "float16", "bfloat16"], default="auto")
    parser.add_argument("--steps", type=int, default=2, help="Updates in each check.")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="For all checks together.")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(RunConfig.model_validate_json(options.work[0]), options.checks, Path(options.work[1]))
        return
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("Error: torch finds no CUDA GPU here.")
    print(describe(options.device), file=sys.stderr)
    deadline, failed = time.monotonic() + options.seconds, 0
    wanted = {
        (backend, precision): reason
        for (backend, precision), reason in variants(options.device).items()
        if options.backend in ("auto", backend) and options.precision in ("auto", precision)
    }
    known = checks(RunConfig(), [])
    if not wanted or set(options.checks) - set(known):
        parser.error(f"Choose a variant that this device has, and checks among {', '.join(known)}.")
    left = list(wanted.values()).count(None)
    with tempfile.TemporaryDirectory() as scratch, LocalServer() as server:
        if not options.model:
            with Client(server.url) as client:
                seen = (client.reset("forge", seed=n, **DECISIONS["params"]) for n in range(3))
                texts = [COMPACT_PREFIX, *(episode.observation.prompt for episode in seen)]
            shape = TINY if options.tiny else SHAPE
            write_random_model(Path(scratch, "model"), shape, options.device, texts)
            torch.cuda.empty_cache()
        # Random weights never write a legal move, so only the entropy bonus gives a gradient.
        base = RunConfig(
            model=options.model or f"{scratch}/model",
            device=options.device,
            load_in_4bit=True,
            environments=[MAZE],
            url=server.url,
            decoding="generate",
            max_tokens=4,
            batch_tokens=2048,
            groups=1,
            group_size=4,
            steps=options.steps,
            entropy=0.01,
        )
        for (backend, precision), reason in wanted.items():
            variant = {"backend": backend, "precision": precision}
            if reason:
                print(json.dumps(variant | {"status": "skipped", "reason": reason}), flush=True)
                continue
            config = base.with_changes(**variant, output=f"{scratch}/{backend}-{precision}")
            for row in in_own_process(config, options.checks, (deadline - time.monotonic()) / left):
                failed += row["status"] == "failed"
                print(json.dumps(variant | row), flush=True)
            left -= 1
    if failed:
        sys.exit(f"Error: {failed} checks failed.")


if __name__ == "__main__":
    main()
