import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentkit import Workers, open_checkpointer
from tests.support.servers import wait_until

ROOT = Path(__file__).parents[2]


@pytest.fixture
def database(postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    with open_checkpointer() as checkpointer:
        yield checkpointer


@pytest.fixture
def workers(redis):
    workers = Workers()
    yield workers
    workers.app.close()


@pytest.fixture
def launch(redis, database):
    """Starts `agentkit worker`s, and gives them once they are ready."""
    with ExitStack() as stack:

        def start(graph=None, count=1, sweep_seconds=0.5, concurrency=8, module="worker.shop"):
            command = [sys.executable, "-m", "agentkit", "worker"]
            command += ["--sweep-seconds", str(sweep_seconds), "--concurrency", str(concurrency)]
            command += ["--graph", f"tests.{module}:{graph}"] if graph else []
            started = []
            for _ in range(count):
                log = Path(f"worker-{len([*Path().glob('worker-*')])}.log")
                with log.open("w") as file:
                    process = stack.enter_context(subprocess.Popen(command, stderr=file))
                stack.callback(process.kill)
                process.log = log.read_text
                started.append(process)
            wait_until(lambda: all("Working on" in each.log() or each.poll() for each in started))
            assert [each.log() for each in started if each.poll()] == []
            return started

        yield start
