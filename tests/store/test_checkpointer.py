import asyncio
import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from typing_extensions import TypedDict

from agentkit import ConfigurationError, Runner, StoreError, UnknownThreadError, open_checkpointer
from tests.support.graphs import asking, at_once, chain, logged, side_by_side
from tests.support.servers import free_port

THREAD = {"configurable": {"thread_id": "t"}}


def note(state):
    return {"log": ["noted"]}


def stock_saver(url):
    if url.startswith("sqlite"):
        return SqliteSaver.from_conn_string(url.removeprefix("sqlite:///"))
    return PostgresSaver.from_conn_string(url)


@pytest.mark.parametrize("url", ["memory", "sqlite", "postgres", "pgbouncer"], indirect=True)
def test_passes_the_official_conformance_suite(url):
    @checkpointer_test(name="agentkit")
    async def fresh():
        async with open_checkpointer(url) as saver:
            yield saver

    report = asyncio.run(validate(fresh))
    assert report.passed_all_base()
    assert [failure for result in report.results.values() for failure in result.failures] == []


def test_one_saver_serves_invoke_and_any_number_of_event_loops(saver):
    graph = chain(note).compile(checkpointer=saver)
    graph.invoke({"log": []}, THREAD)
    asyncio.run(graph.ainvoke({"log": []}, THREAD))
    assert asyncio.run(graph.ainvoke({"log": []}, THREAD)) == {"log": ["noted"] * 3}


def test_opens_what_a_stock_saver_wrote_and_the_stock_saver_reads_ours(url):
    builder = chain(asking("go?"))
    with stock_saver(url) as stock:
        stock.setup()
        builder.compile(checkpointer=stock).invoke({"log": ["stock"]}, THREAD)
    with open_checkpointer(url) as ours:
        builder.compile(checkpointer=ours).invoke(Command(resume="yes"), THREAD)
    with stock_saver(url) as stock:
        assert logged(builder.compile(checkpointer=stock).get_state(THREAD)) == [
            "stock",
            ("go?", "yes"),
        ]


def test_the_process_ends_without_closing_and_its_writes_are_saved(url):
    program = (
        "import asyncio, sys, agentkit\n"
        "from langgraph.graph import StateGraph\n"
        "builder = StateGraph(dict).add_node('n', lambda s: {'n': 1}).set_entry_point('n')\n"
        "graph = builder.compile(checkpointer=agentkit.open_checkpointer(sys.argv[1]))\n"
        "asyncio.run(agentkit.Runner(graph).astart({'n': 0}, thread_id='t'))\n"
    )
    ended = subprocess.run([sys.executable, "-c", program, url], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")
    with open_checkpointer(url) as saver:
        assert saver.get(THREAD)["channel_values"]["__root__"] == {"n": 1}


@pytest.mark.parametrize("url", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_workers_may_all_make_the_tables_at_once(url):
    assert at_once(*[lambda: open_checkpointer(url).close()] * 6) == [None] * 6


def test_the_next_call_works_after_the_server_drops_every_connection(postgres, postgres_url):
    with open_checkpointer(postgres_url) as saver:
        runner = Runner(chain(note).compile(checkpointer=saver))
        at_once(*[lambda: runner.start({"log": []})] * 6)
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname ~ '^test'"
        )
        assert runner.start({"log": []}).status == "done"


def test_the_pool_is_bounded(postgres, postgres_url):
    with open_checkpointer(postgres_url, pool_size=2) as saver:
        graph = chain(note).compile(checkpointer=saver)
        configs = [{"configurable": {"thread_id": str(n)}} for n in range(20)]
        assert len(asyncio.run(graph.abatch([{"log": []}] * 20, configs))) == 20
        assert len(postgres.execute("SELECT 1 FROM pg_stat_activity WHERE datname ~ '^test'")) <= 2


class Awkward(TypedDict, total=False):
    text: str
    broken: str
    number: float
    log: list


def test_values_that_jsonb_cannot_hold_go_through(saver):
    runner = Runner(side_by_side(Awkward, ask=asking("a\0b \ud83d")).compile(checkpointer=saver))
    run = runner.start({"text": "a\0b", "broken": "x\ud83d", "number": math.inf})
    values = runner.resume(run.pending[0].id, "c\0d").values
    assert (values["text"], values["number"], values["log"][0][1]) == ("a\0b", math.inf, "c\0d")
    assert values["broken"].startswith("x")


@pytest.mark.parametrize(
    "template",
    [
        "postgres://agentkit@{place}",
        "postgresql+psycopg://agentkit:p@ss/w#rd?@{place}",
        "POSTGRESQL+asyncpg://agentkit:p%40ss@{place}?ssl=false",
        "postgis://agentkit@{place}?schema=public&pgbouncer=true&connection_limit=1",
        "jdbc:postgresql://{place}?user=agentkit&password=a@b",
        ' "postgresql://agentkit@{place}"\n',
        "postgresql+asyncpg://agentkit@{place}?prepared_statement_cache_size=0&timeout=5",
        "postgresql://agentkit@{place}?statement_cache_size=0&socket_timeout=5&pool_timeout=0",
        "postgresql://agentkit@{place}?options=-c%20timezone=UTC&sslaccept=accept_invalid_certs",
        "jdbc:postgresql://{place}?user=agentkit&prepareThreshold=0&ApplicationName=a%20b"
        "&targetServerType=master&connectTimeout=5&currentSchema=public",
        "jdbc:postgresql://{place}?user=agentkit&sslmode=disable&ssl=true",
    ],
)
def test_accepts_postgres_urls_as_frameworks_write_them(postgres_url, template):
    open_checkpointer(template.format(place=postgres_url.partition("@")[2])).close()
    with psycopg.connect(postgres_url) as connection:
        assert connection.execute("SELECT count(*) FROM agentkit_threads").fetchone() == (0,)


@pytest.mark.parametrize(
    "target", ["a/b.db", Path("a/b.db"), "sqlite:///a/b.db", "sqlite+aiosqlite:///./a/b.db?x=1"]
)
def test_accepts_sqlite_paths_and_urls(target):
    open_checkpointer(target).close()
    assert Path("a/b.db").exists()


def test_defaults_to_the_environment_and_then_to_a_local_file(monkeypatch):
    open_checkpointer().close()
    monkeypatch.setenv("DATABASE_URL", "sqlite:///env.db")
    open_checkpointer().close()
    open_checkpointer("sqlite:///:memory:").close()
    assert sorted(map(str, Path().rglob("*.db"))) == [".agentkit/agentkit.db", "env.db"]


@pytest.mark.parametrize(
    ("template", "error"),
    [
        ("postgresql://user:hunter2@127.0.0.1:{port}/db", StoreError),
        ("postgresql://user:x@hunter2/y@127.0.0.1:{port}/db", StoreError),
        ("postgresql://user:hunter2@127.0.0.1:{port}/db?nonsense=1", ConfigurationError),
        ("host=127.0.0.1 port={port} password=hunter2", StoreError),
        ("mysql://user:hunter2@127.0.0.1:{port}/db", ConfigurationError),
        ("postgresql:/user:hunter2@127.0.0.1:{port}/db", ConfigurationError),
    ],
)
def test_no_error_shows_the_password(template, error):
    with pytest.raises(error) as raised:
        open_checkpointer(template.format(port=free_port()))
    assert "hunter2" not in f"{raised.value} {raised.value.__cause__}"
    assert list(Path().iterdir()) == []


def test_a_file_that_is_no_database_is_named_and_left_alone():
    Path("notes.txt").write_text("words " * 100)
    with pytest.raises(StoreError, match=r"notes\.txt.*not a database"):
        open_checkpointer("notes.txt")
    assert Path("notes.txt").read_text() == "words " * 100


@pytest.mark.parametrize("target", ["memory", "a/b.db"])
def test_an_old_sqlite_is_refused_before_anything_is_made(monkeypatch, target):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(StoreError, match=r"SQLite 3\.34\.1.*3\.35.*RETURNING.*Upgrade"):
        open_checkpointer(target)
    assert list(Path().iterdir()) == []


def test_closing_in_the_middle_of_a_call_lets_that_call_end(url):
    """As when the garbage collector finalises a checkpointer in a thread that is using it."""

    class Closing(JsonPlusSerializer):
        def loads_typed(self, data):
            saver.close()
            return super().loads_typed(data)

    with open_checkpointer(url) as writer:
        chain(note).compile(checkpointer=writer).invoke({"log": []}, THREAD)
    saver = open_checkpointer(url, serde=Closing())
    assert saver.get(THREAD)["channel_values"]["log"] == ["noted"]
    with pytest.raises(StoreError, match="closed"):
        saver.get(THREAD)


def test_a_ledger_from_a_later_version_is_refused():
    open_checkpointer("later.db").close()
    with closing(sqlite3.connect("later.db")) as connection, connection:
        connection.execute("INSERT INTO agentkit_migrations VALUES ('ledger', 99)")
    with pytest.raises(StoreError, match="Upgrade agentkit"):
        open_checkpointer("later.db")


def test_deleting_a_thread_empties_its_inbox_and_keeps_its_audit(saver):
    runner = Runner(chain(asking("go?")).compile(checkpointer=saver))
    runner.start({"log": []}, thread_id="t")
    saver.delete_thread("t")
    assert runner.inbox() == []
    assert [entry.event for entry in runner.audit("t")] == ["started", "requested"]
    with pytest.raises(UnknownThreadError):
        runner.get("t")
