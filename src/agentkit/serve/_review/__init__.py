"""What the page at /review shows: its lists, one item in full, and the export."""

from agentkit.serve._review.routes import router as router
