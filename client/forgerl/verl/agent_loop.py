"""An episode as verl's agent loop: one sequence of tokens, with the environment's turns masked."""

import asyncio
import json
import time
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput
from verl.utils.model import get_generation_config

from forgerl import problems
from forgerl.async_client import AsyncClient
from forgerl.calls import server_of
from forgerl.chat import Chat, Tokens
from forgerl.rollouts import Decision, Rollout, rollout


class ForgeRLAgentLoop(AgentLoopBase):  # type: ignore[misc]
    """Plays the episode of a row that `export_parquet` wrote. The score is the episode's return.

    The server is `url` and `token`, or FORGERL_URL and FORGERL_TOKEN. verl's `response_length`
    limits all that follows the first prompt, and `max_reply_tokens` each reply. An episode that is
    cut off, by that length or by `max_assistant_turns`, keeps the reward that it has.
    """

    def __init__(
        self,
        *args: Any,
        url: str | None = None,
        token: str | None = None,
        max_reply_tokens: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._server = server_of(url, token)
        self._max_reply_tokens = max_reply_tokens or self.rollout_config.response_length
        options = json.dumps(dict(self.apply_chat_template_kwargs))
        self._chat = _chat(self.tokenizer, self.config.actor_rollout_ref.model.path, options)
        self._request_id = uuid4().hex  # Keeps the turns on one engine, which caches their prefix.
        self._generating_seconds = 0.0
        self._engine_fields: dict[str, Any] = {}

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> Any:
        client = _client(*self._server, asyncio.get_running_loop())
        episode = await client.reset(**problems.stored_params(row["reward_model"]["ground_truth"]))
        started = time.perf_counter()
        try:
            opening = self._chat.opening(list(row["raw_prompt"]), episode.observation.tools)
            if len(opening) > self.rollout_config.prompt_length:
                raise ValueError(
                    f"A prompt of {episode.observation.env} has {len(opening)} tokens, with its "
                    f"tools. Raise data.max_prompt_length from {self.rollout_config.prompt_length}."
                )
            policy = partial(self._decide, opening, sampling_params)
            played = await rollout(
                episode, policy, self.rollout_config.multi_turn.max_assistant_turns
            )
        finally:
            await episode.close()
        tokens, generating = played.sequence(), self._generating_seconds
        return AgentLoopOutput(
            prompt_ids=tokens.prompt_ids,
            response_ids=tokens.completion_ids,
            response_mask=tokens.mask,
            response_logprobs=tokens.logprobs if sampling_params.get("logprobs") else None,
            reward_score=played.total_reward,
            num_turns=2 * len(played.turns),
            metrics={
                "generate_sequences": generating,
                "tool_calls": time.perf_counter() - started - generating,
            },
            extra_fields=self._engine_fields
            | {"reward_extra_info": {"acc": float(played.success)}},
        )

    async def _decide(
        self, opening: Tokens, sampling_params: dict[str, Any], played: Rollout
    ) -> Decision | None:
        chat, seen = self._chat, played.observation
        prompt = chat.continued(played.turns[-1].decision, seen) if played.turns else opening
        room = len(opening) + self.rollout_config.response_length - len(prompt)
        if room < 1:
            return None
        limits = {"max_tokens": min(room, self._max_reply_tokens), "stop_token_ids": [*chat.ends]}
        started = time.perf_counter()
        output = await self.server_manager.generate(
            self._request_id, prompt_ids=list(prompt), sampling_params=sampling_params | limits
        )
        if output.stop_reason in ("aborted", "abort"):
            raise RuntimeError("verl's engine aborted a reply, so its episode has no score.")
        self._generating_seconds += time.perf_counter() - started
        # verl tells a sample's staleness by the oldest and the newest weights that wrote it.
        oldest = {k: v for k, v in self._engine_fields.items() if k == "min_global_steps"}
        self._engine_fields |= output.extra_fields | oldest
        return chat.decision(prompt, output.token_ids, output.log_probs or (), seen.tools)


# verl makes a loop for each sample, so what they share is kept here.
@lru_cache(maxsize=4)
def _chat(tokenizer: Any, model: str, options: str) -> Chat:
    ends = getattr(get_generation_config(model), "eos_token_id", None)
    return Chat(
        tokenizer, None, json.loads(options), [ends] if isinstance(ends, int) else ends or ()
    )


@lru_cache(maxsize=4)
def _client(url: str, token: str | None, loop: asyncio.AbstractEventLoop) -> AsyncClient:
    return AsyncClient(url, token)
