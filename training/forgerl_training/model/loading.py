"""Loading a model with its LoRA adapter.

transformers, PEFT and TRL are imported late here, since Unsloth must be imported before them.
"""

import logging
import os
from pathlib import Path
from typing import Any

import torch

from forgerl_training.config import RunConfig
from forgerl_training.errors import TrainingError
from forgerl_training.model.actor import Actor, chat_for
from forgerl_training.model.context import default_context
from forgerl_training.model.reply_only import invocation_of
from forgerl_training.run_folder import acts_on_replies, base_model, find_adapter, find_full_model
from forgerl_training.sampling.vllm import max_lora_rank

# Smaller models seldom write a legal move before a warm-up, so by default they choose among them.
GENERATES_FROM_PARAMETERS = 1_000_000_000
_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def load_actor(config: RunConfig, trainable: bool = True) -> Actor:
    """`config` is resolved. Its `model` is a hub name, or a model, adapter or run folder."""
    name = str(config.model)
    name = str(find_full_model(Path(name)) or name)
    adapter = find_adapter(Path(name))
    if adapter is not None:
        name, config = base_model(adapter), _for_adapter(config, adapter, trainable)
    elif Path(name).is_dir():
        # The adapter remembers this name, and must find its base from any directory.
        name = str(Path(name).resolve())
    # bitsandbytes 0.50 advertises an optional CPU kernel whenever PEFT imports it.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    torch.manual_seed(config.seed)
    load = _with_unsloth if config.backend == "unsloth" else _with_transformers
    try:
        if config.context is None:
            architecture = _architecture(config, name)
            config = config.with_changes(context=default_context(config, architecture, trainable))
        model, tokenizer = load(config, name, adapter, trainable)
    except (OSError, ValueError, NotImplementedError) as error:
        reason = " ".join(str(error).split())[:300]
        raise TrainingError(f"Cannot load the model {name!r}: {reason}") from error
    tokenizer = tokenizer_of(tokenizer)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    for module in model.modules():
        # bitsandbytes 0.50 repacks CPU weights on inference, into a form with no backward pass.
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    if config.decoding == "auto":
        large = config.sampler == "vllm" or model.num_parameters() >= GENERATES_FROM_PARAMETERS
        # A single decision is mostly won by a note, which is no listed move.
        notes = any(source.params.get("single_decision") for source in config.environments)
        writes = large or notes or config.lora.tokens == "reply"
        config = config.with_changes(decoding="generate" if writes else "choice")
    return Actor(model, tokenizer, config)


def _for_adapter(config: RunConfig, adapter: Path, trainable: bool) -> RunConfig:
    """An adapter acts on the tokens that it was made for."""
    tokens = "reply" if acts_on_replies(adapter) else "all"
    if tokens == config.lora.tokens:
        return config
    if trainable:
        raise TrainingError(f"The adapter in {adapter} needs `lora.tokens: {tokens}`.")
    return config.with_changes(lora={"tokens": tokens}, backend="transformers")


def tokenizer_of(processor: Any) -> Any:
    """A multimodal model comes with a processor, which may alone hold the chat template."""
    tokenizer = getattr(processor, "tokenizer", processor)
    tokenizer.chat_template = tokenizer.chat_template or processor.chat_template
    return tokenizer


def load_tokenizer(name: str, model: Any) -> Any:
    from transformers import AutoProcessor, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.chat_template or model.config.get_text_config() is model.config:
        return tokenizer
    return tokenizer_of(AutoProcessor.from_pretrained(name))


def _architecture(config: RunConfig, name: str) -> Any:
    if config.backend == "unsloth":
        _import_unsloth()
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(name)


def _import_unsloth() -> Any:
    os.environ.setdefault("UNSLOTH_DISABLE_STATISTICS", "1")
    from unsloth import FastLanguageModel

    return FastLanguageModel


def _with_transformers(
    config: RunConfig, name: str, adapter: Path | None, trainable: bool
) -> tuple[Any, Any]:
    from peft import LoraConfig, PeftModel, get_peft_model
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    dtype = getattr(torch, config.precision)
    device = torch.cuda.current_device() if config.device == "cuda" else config.device
    full = trainable and config.finetune == "full"
    options = {"dtype": torch.float32 if full else dtype, "device_map": {"": device}}
    if config.load_in_4bit:
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    model = AutoModelForCausalLM.from_pretrained(name, **options)
    tokenizer = load_tokenizer(name, model)
    if adapter is not None:
        model = PeftModel.from_pretrained(model, adapter, is_trainable=trainable)
    if full:
        model = (model.merge_and_unload() if adapter else model).requires_grad_()
    elif trainable and adapter is None:
        lora = _lora(config, model)
        if config.lora.tokens == "reply":
            lora["alora_invocation_tokens"] = invocation_of(chat_for(model, tokenizer, config))
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **lora))
    return model, tokenizer


def _with_unsloth(
    config: RunConfig, name: str, adapter: Path | None, trainable: bool
) -> tuple[Any, Any]:
    loader = _import_unsloth()
    # Unsloth's checkpointing offloads to pinned memory, which needs a GPU.
    checkpointing = "unsloth" if config.device == "cuda" else False
    engine: dict[str, Any] = {}
    if config.sampler == "vllm" and not config.vllm.url:
        engine = {
            "fast_inference": True,
            "max_lora_rank": max_lora_rank(config.lora.rank),
            "gpu_memory_utilization": config.vllm.gpu_memory_utilization,
        }
    model, tokenizer = loader.from_pretrained(
        model_name=str(adapter or name),
        max_seq_length=config.context,
        dtype=getattr(torch, config.precision),
        load_in_4bit=config.load_in_4bit,
        use_gradient_checkpointing=checkpointing,
        **engine,
    )
    if adapter is None and trainable:
        model = loader.get_peft_model(
            model,
            use_gradient_checkpointing=checkpointing,
            random_state=config.seed,
            **_lora(config, model),
        )
    for settings in getattr(model, "peft_config", {}).values():
        # Unsloth loads its own copy of a well-known model. A saved adapter names the original.
        settings.base_model_name_or_path = name
    return model, tokenizer


def _lora(config: RunConfig, model: Any) -> dict[str, Any]:
    depth = model.config.get_text_config().num_hidden_layers
    adapted = min(config.lora.layers or depth, depth)
    return {
        "r": config.lora.rank,
        "lora_alpha": config.lora.alpha,
        "lora_dropout": 0.0,
        "target_modules": _projections(model),
        "layers_to_transform": list(range(depth - adapted, depth)) if adapted < depth else None,
    }


def _projections(model: Any) -> list[str] | None:
    """The layers to adapt. `None` leaves the choice to PEFT, for an architecture that it knows."""
    from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as KNOWN

    names = {
        name.rpartition(".")[2]
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and module is not model.get_output_embeddings()
    }
    if names.issuperset(_PROJECTIONS):
        return _PROJECTIONS
    return None if model.config.model_type in KNOWN else sorted(names)
