"""What a block can tell the spans about itself."""

GATE_TAG = "agentkit:gate"
"""On a tool that only asks for approval of another. Its calls get no span, as it runs nothing."""
