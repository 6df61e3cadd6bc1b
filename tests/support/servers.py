"""Throwaway Postgres, PgBouncer and Redis servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg

# Neither server runs as root.
USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def find_program(name):
    debian = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *debian, "/usr/sbin"]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


@contextmanager
def server_folder():
    with tempfile.TemporaryDirectory(prefix="agentkit-") as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


class Postgres:
    def __init__(self, folder, fsync):
        self.folder = folder
        self.fsync = fsync
        self.port = free_port()

    def run(self, program, *arguments):
        command = [find_program(program), "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=200 -c fsync={self.fsync}"
        self.run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def url(self, database="postgres"):
        return f"postgresql://agentkit@127.0.0.1:{self.port}/{database}"

    def execute(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self):
        name = f"test_{uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_postgres(fsync="off"):
    with server_folder() as folder:
        server = Postgres(folder, fsync)
        server.run("initdb", "-U", "agentkit", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running_pgbouncer(postgres, url):
    """The database at `url`, reached through PgBouncer in transaction mode."""
    port = free_port()
    pooled = url.replace(f":{postgres.port}/", f":{port}/")

    def is_up():
        try:
            psycopg.connect(pooled).close()
        except psycopg.OperationalError:
            return False
        return True

    with server_folder() as folder:
        (folder / "users.txt").write_text('"agentkit" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_login_retry = 0.2\n"
        )
        command = [find_program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, user=USER, cwd=folder) as process:
            try:
                wait_until(is_up)
                yield pooled
            finally:
                process.kill()


class Link:
    """A relay to a port, which can refuse connections or go silent as a network does."""

    def __init__(self, target):
        self.target, self.port = target, free_port()
        self._passing = threading.Event()
        self._sockets = []
        self.restore()

    def restore(self):
        self._passing.set()
        if not self._sockets:
            listener = socket.create_server(("127.0.0.1", self.port))
            self._sockets.append(listener)
            self._accepting = threading.Thread(target=self._accept, args=(listener,), daemon=True)
            self._accepting.start()

    def silence(self):
        self._passing.clear()

    def refuse(self):
        for each in self._sockets[:1]:
            each.shutdown(socket.SHUT_RDWR)
            self._accepting.join()
        while self._sockets:
            with self._sockets.pop() as each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._passing.set()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                self._sockets.append(near := listener.accept()[0])
                self._sockets.append(far := socket.create_connection(("127.0.0.1", self.target)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and self._passing.wait():
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def make_certificate(folder, name):
    """A certificate for 127.0.0.1 that is its own authority, and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Redis:
    """It saves nothing, so a restart loses every message. With `tls`, it speaks nothing else."""

    def __init__(self, *arguments, tls=None):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.arguments = [*arguments, "--bind", "127.0.0.1", "--port", "0" if tls else self.port]
        if tls:
            certificate, key = tls
            self.url = f"rediss://127.0.0.1:{self.port}/0?ssl_ca_certs={certificate}"
            self.arguments += ["--tls-port", self.port, "--tls-auth-clients", "no"]
            self.arguments += ["--tls-cert-file", certificate, "--tls-key-file", key]
            self.arguments += ["--tls-ca-cert-file", certificate, "--tls-replication", "yes"]

    def start(self):
        command = [find_program("redis-server"), *map(str, self.arguments), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
