"""Which hardware and library a model runs on, and the defaults that follow from it."""

from importlib.util import find_spec

import torch

from forgerl_training.config import Precision, RunConfig
from forgerl_training.errors import TrainingError

LARGE_MODEL = "Qwen/Qwen2.5-Coder-3B-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_LORA_LAYERS = 4


def resolve(config: RunConfig) -> tuple[RunConfig, str]:
    """The config with its hardware choices settled, and a sentence that explains them."""
    device = _device(config.device)
    backend, reason = _backend(config, device)
    cuda, full = device == "cuda", config.finetune == "full"
    all_layers = cuda or config.lora.tokens == "reply"
    if config.sampler == "vllm" and not config.vllm.url and find_spec("vllm") is None:
        advice = "pip install 'openenv-forgerl[vllm]', or give `vllm.url`"
        raise TrainingError(f"vLLM is not installed: {advice}.")
    resolved = config.with_changes(
        device=device,
        backend=backend,
        model=config.model or (LARGE_MODEL if cuda else SMALL_MODEL),
        precision=_precision(device) if config.precision == "auto" else config.precision,
        load_in_4bit=cuda and not full if config.load_in_4bit is None else config.load_in_4bit,
        lora={"layers": config.lora.layers or (None if all_layers else SMALL_LORA_LAYERS)},
    )
    weights = "all weights" if full else "4-bit QLoRA" if resolved.load_in_4bit else "LoRA"
    return resolved, f"Back end: {backend} on {device}, {weights}, {resolved.precision} ({reason})."


def _device(wanted: str) -> str:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if wanted == "auto":
        return next(name for name, found in present.items() if found)
    if not present[wanted]:
        raise TrainingError(f"torch finds no {wanted} device here. Set `device: auto`.")
    return wanted


def _backend(config: RunConfig, device: str) -> tuple[str, str]:
    installed = find_spec("unsloth") is not None
    if config.backend == "unsloth" and not installed:
        raise TrainingError("Unsloth is not installed: pip install 'openenv-forgerl[unsloth]'.")
    if config.backend != "auto":
        return config.backend, "as configured"
    if config.finetune == "full":
        return "transformers", "for full fine-tuning"
    if config.lora.tokens == "reply":
        return "transformers", "for an adapter on replies alone"
    if device != "cuda":
        return "transformers", "Unsloth is for CUDA GPUs, and none is in use"
    if not installed:
        return "transformers", "a CUDA GPU is present, but the `unsloth` extra is not installed"
    return "unsloth", "a CUDA GPU and Unsloth are present"


def _precision(device: str) -> Precision:
    """bfloat16 only where the hardware has it: emulated, it is several times slower."""
    if device == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return "bfloat16" if device == "cpu" and cpu_has("avx512_bf16") else "float32"


def cpu_has(feature: str) -> bool:
    """False under releases of torch before 2.10, which cannot say what the processor supports."""
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(features.get(feature))
