"""Kombu's Redis transports, mended to outlast an outage and to share a database with other apps.

Kombu frees a message's prefetch slot only once Redis has taken the acknowledgement. A busy worker
whose tasks all end during an outage is left with no slot, so it never reads or reconnects again.

Kombu also keeps every app's unacknowledged messages under the same keys, and each worker queues
again those that it finds overdue. Only these keys get our prefix: other programs know the queues.
"""

import json
from typing import Any

from kombu.transport import redis, virtual

_PREFIX = "agentkit:"


class _Slots(redis.QoS):
    _has_adopted = False

    def ack(self, delivery_tag: str) -> None:
        try:
            redis.QoS.ack(self, delivery_tag)
        finally:
            virtual.QoS.ack(self, delivery_tag)

    def reject(self, delivery_tag: str, *args: Any, **kwargs: Any) -> None:
        try:
            redis.QoS.reject(self, delivery_tag, *args, **kwargs)
        finally:
            virtual.QoS.ack(self, delivery_tag)

    def restore_visible(self, *args: Any, **kwargs: Any) -> None:
        if not self._has_adopted:
            self._adopt_from_shared_keys()
            self._has_adopted = True
        redis.QoS.restore_visible(self, *args, **kwargs)

    def _adopt_from_shared_keys(self) -> None:
        """Take over as overdue what a worker of version 0.2.0 held. A repeat is harmless."""
        stock = redis.Channel
        with self.channel.conn_or_acquire() as client:
            # Kombu puts a `global_keyprefix` before the keys of the other commands, not of HSCAN.
            shared = self.channel.global_keyprefix + stock.unacked_key
            for tag, held in client.hscan_iter(shared, count=1000):
                if str(json.loads(held)[-1]).startswith("agentkit."):  # its queue
                    with client.pipeline() as move:
                        move.hdel(stock.unacked_key, tag).zrem(stock.unacked_index_key, tag)
                        move.hset(self.unacked_key, tag, held)
                        move.zadd(self.unacked_index_key, {tag: 0}).execute()


class _Channel(redis.Channel):
    QoS = _Slots
    unacked_key = _PREFIX + redis.Channel.unacked_key
    unacked_index_key = _PREFIX + redis.Channel.unacked_index_key
    unacked_mutex_key = _PREFIX + redis.Channel.unacked_mutex_key


class _Transport(redis.Transport):
    Channel = _Channel


class _SentinelTransport(redis.SentinelTransport):
    class Channel(_Channel, redis.SentinelChannel):
        pass


MENDED = {redis.Transport: _Transport, redis.SentinelTransport: _SentinelTransport}
