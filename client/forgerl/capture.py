"""OpenEnv's capture proxy on loopback, which records an agent's model calls as token ids."""

import os
import secrets
import socket
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx
import uvicorn
from openenv.core.harness.capture import CaptureServer, to_training_trace
from openenv.core.harness.capture.export import export_session
from openenv.core.harness.capture.sessions import Upstream

_starting = threading.Lock()


@dataclass(frozen=True)
class ModelAddress:
    """Where an agent calls its model. The proxy speaks OpenAI's, Anthropic's and Google's APIs."""

    base_url: str
    """Ends in `/v1`."""
    api_key: str = field(repr=False)
    """Names the rollout, and opens nothing else."""
    model: str


class Recording:
    """One rollout's model calls. Raises `ValueError` if the engine gives no token ids."""

    def __init__(
        self,
        llm_url: str,
        model: str,
        api_key: str | None,
        sampling: Mapping[str, Any],
        max_calls: int,
    ) -> None:
        with _starting:
            self._proxy, control, url = _proxy(os.getpid())
        engine = {"llm_url": llm_url, "model": model, "api_key": api_key}
        policy = {"purpose": "train", "sampling": dict(sampling), "max_model_calls": max_calls}
        response = control.post("/sessions", json=engine | policy)
        if response.is_error:
            # Or the proxy would remember for ever that an engine was down when it first asked.
            self._proxy.app.state.upstreams.forget(Upstream(llm_url, model, api_key))
            raise ValueError(
                f"Calls of {model} at {llm_url} cannot be recorded: {response.text} It must be "
                "served by vLLM with --logprobs-mode processed_logprobs, or by SGLang."
            )
        self.address = ModelAddress(f"{url}/v1", response.json()["session_id"], model)
        self._session = self._proxy.registry.get(self.address.api_key)

    @property
    def engine_failed(self) -> bool:
        return bool(self._session.upstream_errors)

    def trace(self) -> Any:
        """OpenEnv's `TrainingTrace`."""
        document = export_session(self._session, include_messages=True)
        return to_training_trace(self._session.graph, document)

    def stop(self) -> None:
        """Refuse further calls. What was recorded stays readable."""
        self._proxy.registry.delete(self.address.api_key)


@cache
def _proxy(process: int) -> tuple[Any, httpx.Client, str]:
    """One for each process, since fork() does not copy threads."""
    admin_key = secrets.token_hex(24)
    proxy = CaptureServer(llm_url="", model="", admin_key=admin_key)
    # Not `proxy.start()`, which listens on all interfaces in OpenEnv 0.10.
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(proxy.app, log_config=None, access_log=False))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    headers = {"Authorization": f"Bearer {admin_key}"}
    return proxy, httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False), url
