"""Kombu's connection, with our transports and TLS on every host that it fails over to."""

from typing import Any

from kombu import connection

from agentkit.worker._broker_url import ForEachHost
from agentkit.worker._redis import MENDED


class Connection(connection.Connection):
    ssl: Any

    def get_transport_cls(self) -> Any:
        # Not `broker_transport`, which kombu forgets when it fails over.
        stock = connection.Connection.get_transport_cls(self)
        return MENDED.get(stock, stock)

    def create_transport(self) -> Any:
        # py-amqp checks no host name unless it is given one, and kombu would keep the first.
        if isinstance(self.ssl, ForEachHost):
            self.ssl = ForEachHost(self.ssl, server_hostname=self.hostname)
        return connection.Connection.create_transport(self)

    def __eqhash__(self) -> Any:
        # Kombu's key would let apps with other TLS settings share a pool of connections.
        return (connection.Connection.__eqhash__(self), type(self), repr(self.ssl))
