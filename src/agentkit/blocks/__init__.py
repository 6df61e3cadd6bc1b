"""Node factories for an ordinary `StateGraph`, one file a block."""
