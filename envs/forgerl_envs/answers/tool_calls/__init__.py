"""Reads the tool calls in a reply, in the forms that chat templates teach models to write."""

from forgerl_envs.answers.tool_calls.calls import Schema, ToolCall
from forgerl_envs.answers.tool_calls.reader import read_tool_call, read_tool_calls, unwrap_act

__all__ = ["Schema", "ToolCall", "read_tool_call", "read_tool_calls", "unwrap_act"]
