"""Throwaway Postgres, PgBouncer and Redis servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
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


class Redis:
    """It saves nothing, so a restart loses every message."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen([*command, "--save", ""], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()
