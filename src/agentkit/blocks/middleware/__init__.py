"""The blocks as middleware, for `create_agent` and deepagents."""
