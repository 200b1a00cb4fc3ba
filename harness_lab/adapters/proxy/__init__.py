"""Steps taken from the wire: a proxy for model APIs, and a wrapper for MCP servers."""
