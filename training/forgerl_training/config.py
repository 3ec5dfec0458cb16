"""Everything that a training run can be told. `docs/training.md` explains each key."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from forgerl.addresses import without_secrets
from forgerl.rollouts import History
from forgerl.wire import Observation
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import check

Decoding = Literal["auto", "choice", "generate"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]
Schedule = Literal["constant", "linear", "cosine", "cosine_warmup"]
Curve = Literal["linear", "exponential", "adaptive"]
DEFAULT_INTERVAL = 10


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Source(Section):
    """One environment of the mix."""

    env: str = "forge"
    weight: float = Field(1.0, gt=0)
    params: dict[str, Any] = {}
    """Reset parameters, such as `level`. The trainer adds `seed`."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Reset parameters of which each group draws one value. `params` overrides them."""

    @property
    def name(self) -> str:
        mix = self.params.get("mix")
        return "+".join(mix) if isinstance(mix, dict) else self.env

    @property
    def pinned(self) -> bool:
        """It gives its own level, which no curriculum or curve then changes."""
        return bool({*self.params, *self.vary} & {"level", "tier"})


class Lora(Section):
    rank: int = Field(16, ge=1)
    alpha: float = Field(32, gt=0)
    layers: int | None = Field(None, ge=1)
    """How many of the top layers are adapted: by default four, or all on CUDA or for replies."""
    tokens: Literal["all", "reply"] = "all"
    """With `reply`, the model reads prompts without the adapter, and so only once."""


class Vllm(Section):
    url: str | None = Field(None, pattern=r"^https?://")
    """A running vLLM server. By default the engine runs in this process."""
    overlap: int = Field(0, ge=0, le=16)
    """With a server: how many updates the rollouts may run ahead of the learner."""
    gpu_memory_utilization: float = Field(0.4, gt=0, lt=1)
    """The share of the GPU's memory for an engine in this process."""


class Warmup(Section):
    """Supervised steps before GRPO. Each round plays new episodes, then trains on all so far."""

    rounds: int = Field(0, ge=0)
    policy: str = "oracle"
    episodes: int = Field(16, ge=1)
    steps: int = Field(10, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(5e-4, gt=0)
    random_moves: float = Field(0.3, ge=0, le=1)
    label_smoothing: float = Field(0.1, ge=0, lt=1)


class Meta(Section):
    """The journal and self-critique."""

    journal_interval: int = Field(0, ge=0)
    """Updates between entries; 0 keeps no journal."""
    probes: int = Field(2, ge=1, le=100)
    """The journal's problems, for each environment of the mix."""
    self_critique: bool = False
    failures: int = Field(2, ge=1)
    """The most failed attempts that are critiqued in an update, for each process."""
    critiques: int = Field(4, ge=2)
    """Of each such attempt. They are compared with each other, so one would teach nothing."""
    critique_tokens: int = Field(48, ge=1)
    critique_weight: float = Field(0.25, gt=0)


class Evaluation(Section):
    """Greedy play on held-out problems while the run goes on."""

    interval: int | None = Field(None, ge=0)
    """Updates between evaluations, or 0 for none. By default the journal's interval, or with no
    journal `DEFAULT_INTERVAL` if another of these keys is set."""
    episodes: int | None = Field(None, ge=1)
    """For each environment and level: by default as many as the run has updates, from 4 to 32."""
    levels: list[Annotated[int, Field(ge=1)]] = []
    """By default the level that an environment starts at, and the highest lately played."""
    split: Literal["validation", "test"] = "validation"


class RunConfig(Section):
    # What is trained. `None` and "auto" are settled by `model.backend.resolve`.
    model: str | None = None
    backend: Literal["auto", "unsloth", "transformers"] = "auto"
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Precision = "auto"
    load_in_4bit: bool | None = None
    finetune: Literal["lora", "full"] = "lora"
    lora: Lora = Lora()
    prompts_in_8bit: bool = False
    """With `lora.tokens: reply` on a CPU: read prompts with 8-bit products, and keep them in 16."""
    context: int | None = Field(None, ge=16)
    """The most tokens in a prompt and its reply: by default what the model and the memory take."""
    batch_tokens: int = Field(1024, ge=1)
    """Tokens in one forward and backward pass. It sets the peak memory, never the result."""

    # What is played.
    environments: list[Source] = Field([Source()], min_length=1)
    problems: str | None = None
    """A file from `forgerl problems --output`. It sets the mix and the levels."""
    curriculum: str | None = None
    """Picks the level of each environment whose `params` give none."""
    difficulty_curve: Curve | None = None
    """The same, by the share of the updates done, or if `adaptive` by this run's results."""
    max_level: int | None = Field(None, ge=1)
    """Where the curve ends: by default at each environment's highest."""
    mix: Literal["fixed", "progress"] = "fixed"
    """`progress` scales each environment's weight by how much the model is learning from it."""
    reward: dict[str, Any] = {}
    """Each key goes to the environments that support it."""
    twins: bool | list[str] = False
    """Play each solved problem again in another domain: any, or one of these."""
    url: str | None = None
    plugins: list[str] = []
    """For the server that is started when there is no `url`, as are the next two."""
    datasets: dict[str, str] = {}
    """Each source is served as `data/<its key>`."""
    data_dir: str = ".forgerl"
    """Its repositories are served as `repo/<name>`."""
    seed: int = Field(0, ge=0, lt=2**32)
    groups: int = Field(4, ge=1)
    """Resets in an update, for each process."""
    group_size: int = Field(8, ge=2)
    decoding: Decoding = "auto"
    temperature: float = Field(1.0, gt=0)
    max_tokens: int | None = Field(None, ge=1)
    """In one reply: by default `reply_limit`."""
    history: History = "auto"
    """`auto` keeps a conversation where the environment has tools."""
    omit_sections: list[str] = []
    """Headings of a prompt whose text the model is not shown. `preamble` is what precedes them."""
    system_prompt: str | None = None
    chat_template_kwargs: dict[str, Any] = {}
    sampler: Literal["local", "vllm"] = "local"
    vllm: Vllm = Vllm()
    cache_gib: float = Field(2.0, ge=0)
    """Memory in which the local sampler keeps what it has read."""
    max_invalid_replies: int = Field(3, ge=0)
    """After so many in a row, the last is repeated to the episode's end. 0 sets no limit."""
    replace_flat_groups: int = Field(0, ge=0)
    """How many times in an update the groups with equal returns are replaced by fresh ones."""

    # How it learns.
    warmup: Warmup = Warmup()
    steps: int = Field(100, ge=0)
    """Updates. Each plays `groups` groups, then takes `epochs` optimizer steps on them."""
    epochs: int = Field(1, ge=1)
    learning_rate: float = Field(5e-5, gt=0)
    learning_rate_schedule: Schedule = "constant"
    clip: float = Field(0.2, gt=0)
    kl: float = Field(0.0, ge=0)
    entropy: float = Field(0.01, ge=0)
    step_weight: float = Field(0.8, ge=0, le=1)
    """The share of an advantage that compares equal states; the rest compares whole episodes."""
    min_reward_std: float = Field(0.1, gt=0)
    max_grad_norm: float = Field(1.0, gt=0)
    patience: int = Field(20, ge=1)
    """Updates in a row that may teach nothing before the run stops."""
    meta: Meta = Meta()

    # What is kept.
    evaluation: Evaluation = Evaluation()
    output: str = "runs/forgerl"
    save_every: int = Field(10, ge=1)
    save_minutes: float = Field(10, gt=0)
    """A checkpoint is also made once this long has passed since the last."""
    keep_checkpoints: int = Field(2, ge=2)
    """At least two, so that one is whole while the next is written."""
    rollouts_gib: float = Field(2.0, ge=0)
    """Disk for the rollouts. Beyond it, those of older updates are thinned out. 0 keeps none."""
    report_to: list[str] = []
    config_file: str | None = None
    """Where the config was read from. A resume finds the passwords of its addresses there."""

    @model_validator(mode="after")
    def _one_choice_of_level(self) -> "RunConfig":
        scheduled = self.difficulty_curve in ("linear", "exponential")
        if scheduled and self.curriculum:
            reason = (
                f"`curriculum` and a {self.difficulty_curve} `difficulty_curve` both pick levels"
            )
            raise RequestError("invalid_request", f"{reason}: give one of them.")
        if self.max_level and (self.curriculum or not self.difficulty_curve):
            reason = "`max_level` needs a `difficulty_curve`, and no `curriculum`."
            raise RequestError("invalid_request", reason)
        return self

    @model_validator(mode="after")
    def _sampler_and_weights_fit(self) -> "RunConfig":
        full, vllm = self.finetune == "full", self.sampler == "vllm"
        replies = self.lora.tokens == "reply"
        needs = "`lora.tokens: reply` needs"
        conflicts = {
            "`finetune: full` cannot train 4-bit weights.": full and self.load_in_4bit,
            "`finetune: full` needs `backend: transformers`.": full and self.backend == "unsloth",
            "`sampler: vllm` is sent LoRA adapters, so it needs `finetune: lora`.": full and vllm,
            "`sampler: vllm` needs `decoding: generate`.": vllm and self.decoding == "choice",
            "The `vllm` section needs `sampler: vllm`.": self.vllm != Vllm() and not vllm,
            "`vllm.overlap` needs a server at `vllm.url`.": self.vllm.overlap and not self.vllm.url,
            f"{needs} `finetune: lora`.": replies and full,
            f"{needs} `backend: transformers`.": replies and self.backend == "unsloth",
            f"{needs} `sampler: local`.": replies and vllm,
            f"{needs} `decoding: generate`.": replies and self.decoding == "choice",
            "`prompts_in_8bit` needs `lora.tokens: reply`.": self.prompts_in_8bit and not replies,
        }
        for reason, found in conflicts.items():
            if found:
                raise RequestError("invalid_request", reason)
        return self

    def sources(self) -> Sources:
        """Where its environments come from, other than the built-in ones."""
        datasets = [f"{name}={source}" for name, source in self.datasets.items()]
        return Sources(self.plugins, datasets, self.data_dir)

    @property
    def addresses(self) -> dict[str, str]:
        """Those of its servers, by key."""
        given = {"url": self.url, "vllm.url": self.vllm.url}
        return {key: url for key, url in given.items() if url}

    def with_addresses(self, change: Callable[[str], str]) -> "RunConfig":
        url, vllm = (each and change(each) for each in (self.url, self.vllm.url))
        return self.with_changes(url=url, vllm={"url": vllm})

    def to_json(self) -> dict[str, Any]:
        """As it is stored and shown: without the passwords and keys in its addresses."""
        return self.with_addresses(without_secrets).model_dump(mode="json")

    def with_changes(self, **changes: Any) -> "RunConfig":
        """A checked copy. A dict changes only the keys that it names in its section."""
        data = self.model_dump()
        for key, value in changes.items():
            nested = isinstance(value, Mapping) and isinstance(data.get(key), dict)
            data[key] = data[key] | dict(value) if nested else value
        return parse_config(data)


def reply_limit(seen: Observation, reasons: bool = False) -> int:
    """The default `max_tokens`: room for a listed move, or for a worked answer, code or an edit.

    A reasoning model gets four times as much.
    """
    listed = seen.legal_actions and not (seen.tools or takes_scripts(seen))
    return (512 if listed else 1024) * (4 if reasons else 1)


def takes_scripts(seen: Observation) -> bool:
    """Whether it is Forge on a repository's commits, the one game that counts what is read."""
    return "tokens_reading" in seen.info


def locate_datasets(datasets: Mapping[str, Any] | Sequence[str], base: Path) -> dict[str, str]:
    """From a mapping or from `NAME=SOURCE`, with paths that hold in any working folder."""
    if isinstance(datasets, Mapping):
        datasets = [f"{name}={source}" for name, source in datasets.items()]
    if not datasets:
        return {}
    from forgerl_envs.data import absolute

    located = (absolute(dataset, base).partition("=") for dataset in datasets)
    return {name: source for name, _, source in located}


def parse_config(data: Any) -> RunConfig:
    """Raises a `RequestError` that names a wrong key and the nearest valid one."""
    return check(RunConfig, data, "The training config")
