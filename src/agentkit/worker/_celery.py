"""The Celery app's settings."""

import os
from typing import Any

from agentkit._common.extras import needs_extra
from agentkit.worker._broker_url import parse_broker

_SOCKET_SECONDS = 5


def make_app(broker: str | None) -> Any:
    with needs_extra("worker", "Handing runs to workers"):
        from celery import Celery

        from agentkit.worker._connection import Connection
    url, tls, transport = parse_broker(broker or os.environ.get("AGENTKIT_BROKER_URL", ""))
    timeouts = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
    if tls and url.startswith("sentinel"):  # Kombu would use TLS only to the master.
        transport["sentinel_kwargs"] = {"ssl": True, **tls, **timeouts}
    app = Celery("agentkit", broker=url, set_as_current=False)
    app.conf.update(
        # Else another app's CELERY_BROKER_URL would win.
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl=tls or False,
        # The tasks share one event loop, and one signal to drain.
        worker_pool="threads",
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={**timeouts, **transport, "max_retries": 1},
    )
    app.amqp.Connection = Connection
    return app


def queue_of(graph: str) -> str:
    """One queue a graph, so that a worker gets only what it can run."""
    return f"agentkit.{graph}"
