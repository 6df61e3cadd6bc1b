"""A loopback proxy, in a process of its own, that adds a delay to each round trip."""

import multiprocessing
import socket
import threading
import time
from contextlib import contextmanager, suppress


def _pump(source, target, delay):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            if delay:
                time.sleep(delay)
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


def _serve(listener, port, delay):
    while True:
        client, _ = listener.accept()
        server = socket.create_connection(("127.0.0.1", port))
        for source, target, wait in ((client, server, delay), (server, client, 0)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pump, args=(source, target, wait), daemon=True).start()


@contextmanager
def delayed(port, seconds):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        spawn = multiprocessing.get_context("spawn")
        process = spawn.Process(target=_serve, args=(listener, port, seconds), daemon=True)
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
