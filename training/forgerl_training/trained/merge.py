"""A trained run as a stand-alone model."""

import math
from pathlib import Path
from typing import Any

from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_training.errors import TrainingError
from forgerl_training.model.loading import load_tokenizer
from forgerl_training.run_folder import acts_on_replies, base_model, find_adapter, find_full_model

_MOST_ROUNDING = 0.1


def merge(run: Path, output: Path, precision: str = "auto") -> None:
    """Write the model and its tokenizer, on the CPU. `run` may be an adapter or checkpoint too.

    `auto` keeps the precision of the base model, or takes float32 where that would round the
    adapter's change away. Nothing is left behind after a failure.
    """
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise TrainingError(f"{output} is not an empty folder. Choose another --output.")
    adapter = find_adapter(run)
    source = base_model(adapter) if adapter else find_full_model(run)
    if source is None:
        raise TrainingError(f"There is no run or adapter in {run}.")
    if adapter and acts_on_replies(adapter):
        raise TrainingError(
            f"The adapter in {run} acts on replies alone, so no merged model equals it. Load it "
            "with PEFT, or as an `hf:` policy."
        )
    # The run's own, since Unsloth's copy of a model may come with another chat template.
    trained_with = adapter if adapter and (adapter / "tokenizer_config.json").is_file() else source
    try:
        model = AutoModelForCausalLM.from_pretrained(source, dtype=precision)
        tokenizer = load_tokenizer(str(trained_with), model)
    except (OSError, ValueError) as error:
        raise TrainingError(f"Cannot load the model {str(source)!r}: {error}") from error
    if getattr(model, "is_quantized", False):  # The run was given a quantized model.
        model = model.dequantize()
    if adapter:
        adapted = PeftModel.from_pretrained(model, adapter)
        if precision == "auto" and _rounding_error(adapted) > _MOST_ROUNDING:
            adapted.float()
        model = adapted.merge_and_unload(safe_merge=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(".merge-", output.parent) as scratch:
        draft = Path(scratch, "model")
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        output.mkdir(exist_ok=True)
        for file in draft.iterdir():
            file.rename(output / file.name)


def _rounding_error(adapted: Any) -> float:
    """Of a merge in the base model's precision, as a share of the adapter's change."""
    import torch
    from peft.tuners.lora import LoraLayer

    error = size = 0.0
    with torch.no_grad():
        for layer in (each for each in adapted.modules() if isinstance(each, LoraLayer)):
            weight = layer.get_base_layer().weight
            change = layer.get_delta_weight(adapted.active_adapter).float()
            exact = weight.float() + change
            error += float((exact.to(weight.dtype).float() - exact).square().sum())
            size += float(change.square().sum())
    return math.sqrt(error / size) if size else 0.0
