"""What `make_action_tool` and the middleware put around a tool."""
