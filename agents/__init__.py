"""What programs and language models use: the webhook sender and the MCP server."""
