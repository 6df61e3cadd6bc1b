"""Run any Runner's threads on other machines, through Celery."""

from agentkit.worker._tasks import Served as Served
from agentkit.worker._workers import Workers

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["Workers"]
