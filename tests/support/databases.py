"""Database fixtures."""

import pytest

from agentkit import open_checkpointer
from tests.support.servers import Redis, find_program, running_pgbouncer, running_postgres


@pytest.fixture(scope="session")
def postgres():
    if not find_program("initdb"):
        pytest.skip("Postgres's server programs (initdb, pg_ctl) are not installed")
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def pgbouncer_url(postgres, postgres_url):
    if not find_program("pgbouncer"):
        pytest.skip("PgBouncer is not installed")
    with running_pgbouncer(postgres, postgres_url) as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'test.db'}"


@pytest.fixture
def memory_url():
    return "memory"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def saver(url):
    """A checkpointer on each store in turn."""
    with open_checkpointer(url) as checkpointer:
        yield checkpointer


@pytest.fixture
def memory():
    with open_checkpointer("memory") as checkpointer:
        yield checkpointer


@pytest.fixture
def redis(monkeypatch):
    """The broker of this test and its processes."""
    if not find_program("redis-server"):
        pytest.skip("Redis is not installed")
    with Redis() as server:
        monkeypatch.setenv("AGENTKIT_BROKER_URL", server.url)
        yield server
