"""Kombu's Redis transport, mended to outlast an outage.

Kombu frees a message's prefetch slot only once Redis has taken the acknowledgement. A busy worker
whose tasks all end during an outage is left with no slot, so it never reads or reconnects again.
"""

from typing import Any

from kombu.transport import redis, virtual


class _Slots(redis.QoS):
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


class Transport(redis.Transport):
    class Channel(redis.Channel):
        QoS = _Slots
