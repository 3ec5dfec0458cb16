"""The HTTP, WebSocket and MCP interfaces."""
