"""MCP, on stdio and HTTP."""
