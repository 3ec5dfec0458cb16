import asyncio

import httpx
import pytest
from fastmcp import Client as McpClient

from forgerl import blocking


def record(client, episode_id):
    return httpx.get(f"{client.url}/episodes/{episode_id}", trust_env=False).json()


def test_an_mcp_client_plays_an_episode_with_its_own_tools(plugged):
    episode = plugged.reset("tally")

    async def play():
        async with McpClient(f"{plugged.url}/mcp?episode_id={episode.id}") as mcp:
            assert [tool.name for tool in await mcp.list_tools()] == ["add", "stop"]
            return [await mcp.call_tool("add", {"amount": 5}), await mcp.call_tool("stop")]

    added, stopped = asyncio.run(play())
    assert added.content[0].text == "Added.\n\nTotal: 5"
    assert stopped.structured_content["reward"] == 1
    assert record(plugged, episode.id)["success"]


def test_an_agent_plays_at_its_address_and_the_owner_reads_the_outcome(plugged):
    episode = plugged.reset("tally")

    async def play():
        async with McpClient(episode.mcp_url()) as mcp:
            await mcp.call_tool("add", {"amount": 5})
            await mcp.call_tool("stop")

    asyncio.run(play())
    state = episode.state()
    assert (state.step_count, state.success, state.total_reward) == (2, True, 1)


def test_a_plain_text_environment_is_played_through_act(plugged, local):
    episode, won = (
        plugged.reset("logic_maze", seed=2, level=3),
        local.play("logic_maze", seed=2, level=3),
    )

    async def play():
        async with McpClient(f"{plugged.url}/mcp?episode_id={episode.id}") as mcp:
            for step in won.steps:
                await mcp.call_tool("act", {"reply": step.text})

    asyncio.run(play())
    assert plugged.restore(record(plugged, episode.id)).observation.success


def test_with_no_episode_it_lists_act_and_says_how_to_start_one(plugged):
    async def call():
        async with McpClient(f"{plugged.url}/mcp") as mcp:
            assert [tool.name for tool in await mcp.list_tools()] == ["act"]
            await mcp.call_tool("act", {"reply": "intake"})

    with pytest.raises(Exception, match="POST /reset"):
        asyncio.run(call())


def test_a_notification_gets_no_answer_and_plays_nothing(plugged):
    episode = plugged.reset("tally")
    note = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "stop"}}
    sent = httpx.post(f"{plugged.url}/mcp?episode_id={episode.id}", json=note, trust_env=False)
    assert (sent.status_code, sent.content) == (202, b"")
    assert record(plugged, episode.id)["steps"] == []


def test_openenvs_tool_client_resets_and_calls_tools(plugged):
    from openenv.core.mcp_client import MCPToolClient

    async def play():
        async with MCPToolClient(base_url=plugged.url) as env:
            await env.reset(env="tally")
            assert [tool.name for tool in await env.list_tools()] == ["add", "stop"]
            await env.call_tool("add", amount=5)
            return await env.call_tool("stop")

    assert blocking.run(play())["structuredContent"]["success"]
