"""`openai:<model>`: a model behind an OpenAI-compatible endpoint."""

from collections.abc import Sequence

from forgerl import Episode, blocking
from forgerl.rollouts import together
from forgerl_envs.endpoint import Endpoint
from forgerl_envs.runner import RunnerSettings
from forgerl_training.policies import PolicySettings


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

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        """The first failure cancels the rest, so that a refused key is not sent once a prompt."""
        return blocking.run(together(self._reply(e.observation.prompt) for e in episodes))

    def close(self) -> None:
        blocking.run(self._endpoint.aclose())

    async def _reply(self, prompt: str) -> str:
        completion = await self._endpoint.complete(
            self._model,
            [{"role": "user", "content": prompt}],
            self._settings.max_tokens,
            temperature=self._settings.temperature,
        )
        self.tokens += completion.tokens
        return completion.text
