"""`sampler: vllm`: an engine in this process, or a server.

Each version of the weights reaches vLLM as a LoRA adapter under a new name, so its prefix cache
never mixes versions, and rollouts can go on with one version while the next is trained. TRL's
integration is not used: it merges the adapter into the base weights, which loses precision in
4 bits, and needs all processes to call it equally often, which episodes of many turns do not.
"""

import json
import os
import weakref
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from forgerl.addresses import without_secrets
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_training.config import RunConfig
from forgerl_training.errors import TrainingError
from forgerl_training.sampling import Completion, Request, Tokens

_CONNECTIONS = 64
_CONNECT_SECONDS = 10
_TIMEOUT_SECONDS = 1800
_RETRIES = 4
_KEY_VARIABLE = "VLLM_API_KEY"
_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_Job = tuple[Tokens, dict[str, Any]]
"""A prompt and its sampling parameters, which have the same names in process and over HTTP."""


class Engine(Protocol):
    def load(self, adapter: Path) -> None: ...

    def unload(self, adapter: Path) -> None: ...

    def complete(self, adapter: Path, jobs: Sequence[_Job]) -> list[Completion]: ...


class Snapshot:
    """A sampler of one version of the weights, which the engine holds as long as this lives."""

    def __init__(self, engine: Engine, model: Any, folder: Path, ends: Collection[int]) -> None:
        self._engine = engine
        self._ends = sorted(ends)
        kept = TemporaryFolder("sampled-", folder)
        self._adapter = kept.path
        weakref.finalize(self, kept.close)
        self._adapter.chmod(0o755)  # The server may run as another user.
        model.save_pretrained(self._adapter)
        engine.load(self._adapter)
        weakref.finalize(self, engine.unload, self._adapter)

    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        # Left out, the filters would come from the model's generation config.
        shared = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
        shared |= {"temperature": temperature, "logprobs": 0}
        jobs = [
            (
                request.prompt,
                shared
                | {
                    "stop_token_ids": self._ends,
                    "max_tokens": request.max_tokens,
                    "seed": request.key.below(2**31),
                },
            )
            for request in requests
        ]
        return self._engine.complete(self._adapter, jobs)

    def clear_cache(self) -> None:
        """Its weights never change."""


class VllmSampler:
    def __init__(self, model: Any, config: RunConfig, ends: Collection[int]) -> None:
        self._model = model
        self._ends = ends
        self._folder = Path(config.output)
        self._snapshot: Snapshot | None = None
        url = config.vllm.url
        self._engine: Engine = Server(url) if url else InProcess(model, config)

    def snapshot(self) -> Snapshot:
        """Of the present weights."""
        if self._snapshot is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._snapshot = Snapshot(self._engine, self._model, self._folder, self._ends)
        return self._snapshot

    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        return self.snapshot().sample(requests, temperature)

    def clear_cache(self) -> None:
        self._snapshot = None


class Server:
    """A request is sent again after a lost connection, a time-out, a 429 or a 5xx.

    The key comes from the variable that `vllm serve` reads too, so no config or run folder has it.
    """

    def __init__(self, url: str) -> None:
        import openai

        url = url.rstrip("/").removesuffix("/v1")
        self._url = without_secrets(url)
        self._key = os.environ.get(_KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise TrainingError(f"{_KEY_VARIABLE} holds a character that no key has.")
        unsent: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "EMPTY",  # Given none, it would send OPENAI_API_KEY.
            default_headers=unsent,
            timeout=openai.Timeout(_TIMEOUT_SECONDS, connect=_CONNECT_SECONDS),
        )
        weakref.finalize(self, self._client.close)

    def load(self, adapter: Path) -> None:
        body = {"lora_name": adapter.name, "lora_path": str(adapter)}
        advice = (
            " Start it with --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, where it "
            "can read the run folder."
        )
        try:
            self._post("/v1/load_lora_adapter", body, advice)
        except TrainingError as error:
            # The name is new, so this answers a retry whose first attempt had got through.
            if "has already been loaded" not in error.message:
                raise

    def unload(self, adapter: Path) -> None:
        with suppress(TrainingError):
            self._post("/v1/unload_lora_adapter", {"lora_name": adapter.name}, retries=1)

    def complete(self, adapter: Path, jobs: Sequence[_Job]) -> list[Completion]:
        def complete(job: _Job) -> Completion:
            body = {"model": adapter.name, "prompt": job[0], "return_token_ids": True, **job[1]}
            (choice,) = json.loads(self._post("/v1/completions", body))["choices"]
            _check_finish(choice["finish_reason"])
            log_probs = choice["logprobs"]["token_logprobs"]
            return Completion(tuple(choice["token_ids"]), tuple(log_probs))

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            return list(pool.map(complete, jobs))

    def _post(
        self, path: str, body: dict[str, Any], advice: str = "", retries: int = _RETRIES
    ) -> str:
        import openai

        try:
            return self._client.post(path, body=body, cast_to=str, options={"max_retries": retries})
        except openai.APIConnectionError as error:
            reason = str(error.__cause__ or error).rstrip(".")
            raise TrainingError(f"Cannot reach vLLM at {self._url}: {reason}.") from None
        except openai.AuthenticationError:
            problem = "refused the key in" if self._key else "wants a key. Put it in"
            raise TrainingError(f"vLLM at {self._url} {problem} {_KEY_VARIABLE}.") from None
        except openai.APIStatusError as error:
            said = error.response.text
            said = said.replace(self._key, "[key]") if self._key else said
            answer = f"{error.status_code} to {path}: {said[:300]}"
            raise TrainingError(f"vLLM at {self._url} answered {answer}.{advice}") from None


def max_lora_rank(rank: int) -> int:
    """vLLM takes only certain limits."""
    return next((allowed for allowed in _RANKS if allowed >= rank), rank)


class InProcess:
    """Unsloth's `fast_inference` has made an engine already, which shares the model's weights."""

    def __init__(self, model: Any, config: RunConfig) -> None:
        from vllm import LLM

        self._llm = getattr(model, "vllm_engine", None) or LLM(
            model=model.name_or_path,
            dtype=config.precision,
            quantization="bitsandbytes" if config.load_in_4bit else None,
            max_model_len=config.context,
            gpu_memory_utilization=config.vllm.gpu_memory_utilization,
            enable_lora=True,
            max_lora_rank=max_lora_rank(model.active_peft_config.r),
            logprobs_mode="processed_logprobs",
        )
        self._numbers = count(1)
        self._loaded: dict[Path, Any] = {}

    def load(self, adapter: Path) -> None:
        from vllm.lora.request import LoRARequest

        self._loaded[adapter] = LoRARequest(adapter.name, next(self._numbers), str(adapter))

    def unload(self, adapter: Path) -> None:
        """The engine evicts the adapter by itself, when it needs room for the next."""
        del self._loaded[adapter]

    def complete(self, adapter: Path, jobs: Sequence[_Job]) -> list[Completion]:
        from vllm import SamplingParams

        results = self._llm.generate(
            [{"prompt_token_ids": list(prompt)} for prompt, _ in jobs],
            [SamplingParams(**params) for _, params in jobs],
            lora_request=self._loaded[adapter],
            use_tqdm=False,
        )
        completions = []
        for (output,) in (result.outputs for result in results):
            _check_finish(output.finish_reason)
            steps = zip(output.token_ids, output.logprobs, strict=True)
            log_probs = tuple(candidates[token].logprob for token, candidates in steps)
            completions.append(Completion(tuple(output.token_ids), log_probs))
        return completions


def _check_finish(reason: str | None) -> None:
    """An aborted reply is no fault of the model's, so it must not be scored."""
    if reason not in ("stop", "length"):
        raise TrainingError(f"vLLM ended a reply with {reason!r}.")
