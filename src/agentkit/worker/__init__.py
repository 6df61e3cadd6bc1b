"""Run any Runner's threads on other machines, through Celery."""

from agentkit.worker._workers import Workers

__all__ = ["Workers"]
