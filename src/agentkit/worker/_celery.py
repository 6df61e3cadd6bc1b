"""The Celery app's settings."""

import os
from typing import Any
from urllib.parse import urlsplit

from agentkit._common.extras import needs_extra
from agentkit.errors import ConfigurationError

_SCHEMES = ("redis", "rediss", "sentinel", "amqp", "amqps")
_SOCKET_SECONDS = 5


def make_app(broker: str | None) -> Any:
    with needs_extra("worker", "Handing runs to workers"):
        from celery import Celery
    broker = (broker or os.environ.get("AGENTKIT_BROKER_URL", "")).strip()
    try:
        parts = urlsplit(broker)
        usable = parts.scheme in _SCHEMES and parts.hostname and (";" in broker or parts.port != 0)
    except ValueError:
        usable = False
    if not usable:  # Given nothing, Celery would try a RabbitMQ on this machine.
        raise ConfigurationError(
            "Workers need a broker. Set AGENTKIT_BROKER_URL to one like redis://HOST:6379/0, "
            "with any password percent-encoded."
        )
    app = Celery("agentkit", broker=broker, set_as_current=False)
    app.conf.update(
        # Else another app's CELERY_BROKER_URL would win.
        broker_read_url=broker,
        broker_write_url=broker,
        # A forked process would share the checkpointer's connections.
        worker_pool="threads",
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "max_retries": 1,
        },
    )
    if parts.scheme in ("redis", "rediss"):
        app.conf.broker_transport = "agentkit.worker._redis:Transport"
    return app


def queue_of(graph: str) -> str:
    """One queue a graph, so that a worker gets only what it can run."""
    return f"agentkit.{graph}"
