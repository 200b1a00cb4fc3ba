"""What crosses the wire between a harness and a model or an MCP server, as plain data."""
