from pathlib import Path

import pytest

from forgerl import Client
from forgerl_training.config import parse_config
from forgerl_training.local_server import LocalServer

DOORS = str(Path(__file__).with_name("doors.py"))
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GRANITE = {"layer_types": ["attention"] * 2, "position_embedding_type": "rope"}
GRANITE |= {"num_local_experts": 0, "shared_intermediate_size": 64, "mamba_n_heads": 2}
GRANITE |= {"embedding_multiplier": 12, "logits_scaling": 4, "residual_multiplier": 0.26}


def make_tiny(folder, template=TEMPLATE, architecture="llama"):
    """A random two-layer model with a byte tokenizer. It needs no download."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<|im_start|>", "<|im_end|>", "<|endoftext|>"])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=template,
    )
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=4096,
        initializer_range=0.1,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        **(GRANITE if architecture == "granitemoehybrid" else {}),
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_maker():
    return make_tiny


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    import torch

    torch.set_num_threads(1)
    return make_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def doors_url():
    with LocalServer(plugins=[DOORS]) as server:
        yield server.url


@pytest.fixture
def doors(doors_url):
    with Client(doors_url) as client:
        yield client


@pytest.fixture
def configure(tiny, doors_url, tmp_path):
    """Configs for the tiny model on `doors`. `params` are its reset parameters."""
    base = parse_config(
        {
            "model": tiny,
            "device": "cpu",
            "precision": "float32",
            "lora": {"layers": 1},
            "url": doors_url,
            "plugins": [DOORS],
            "groups": 2,
            "steps": 2,
            "max_tokens": 6,
            "learning_rate": 3e-3,
        }
    )

    def configure(output="run", params=None, **changes):
        changes.setdefault("environments", [{"env": "doors", "params": params or {}}])
        return base.with_changes(output=str(tmp_path / output), **changes)

    return configure


@pytest.fixture(scope="session")
def weights():
    """A run's adapter as one vector."""
    import torch
    from safetensors.torch import load_file

    def weights(run):
        tensors = load_file(Path(getattr(run, "path", run), "adapter/adapter_model.safetensors"))
        return torch.cat([tensors[name].flatten() for name in sorted(tensors)])

    return weights
