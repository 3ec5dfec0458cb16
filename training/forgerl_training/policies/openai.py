"""`openai:<model>`: a model behind an OpenAI-compatible endpoint."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from forgerl import Episode
from forgerl_envs.endpoint import Endpoint
from forgerl_envs.runner import RunnerSettings
from forgerl_training.policies import PolicySettings

T = TypeVar("T")


class OpenAIPolicy:
    """Sends each prompt as one user message. `tokens` adds up the usage that it has been told."""

    def __init__(self, model: str, settings: PolicySettings) -> None:
        self.tokens = 0
        self._model = model
        self._settings = settings
        self._endpoint = Endpoint(
            RunnerSettings(
                llm_url=settings.llm_url,
                llm_key=settings.llm_key,
                llm_timeout=settings.llm_timeout,
                llm_retries=settings.llm_retries,
                llm_concurrency=settings.concurrency,
            )
        )
        # A loop in a thread of its own works in a notebook too, where one is already running.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        return self._run(self._replies([episode.observation.prompt for episode in episodes]))

    def close(self) -> None:
        self._run(self._endpoint.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _replies(self, prompts: Sequence[str]) -> list[str]:
        """The first failure cancels the rest, so that a refused key is not sent once a prompt."""
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._reply(prompt)) for prompt in prompts]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    async def _reply(self, prompt: str) -> str:
        completion = await self._endpoint.complete(
            self._model,
            [{"role": "user", "content": prompt}],
            self._settings.max_tokens,
            temperature=self._settings.temperature,
        )
        self.tokens += completion.tokens
        return completion.text

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, nothing more is sent.
