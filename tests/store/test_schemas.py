"""A schema named in the URL, directly and through PgBouncer in transaction mode."""

from contextlib import ExitStack

import psycopg
import pytest

from agentkit import Runner, StoreError, open_checkpointer
from tests.support.graphs import asking, at_once, chain, logged

pytestmark = pytest.mark.parametrize("url", ["postgres", "pgbouncer"], indirect=True)


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def schemas_with_tables(url):
    return query(
        url,
        "SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner = user"
        " AND schemaname NOT IN ('pg_catalog', 'information_schema')",
    )


@pytest.mark.parametrize(
    ("options", "schema"),
    [
        ("pgbouncer=true&schema=app", "app"),
        ("currentSchema=app,public&prepareThreshold=0", "app"),
        ("search_path=my-app", "my-app"),
        ("pgbouncer=true&options=-c%20search_path%3Dapp", "app"),
        ("schema=%22It's%20100%25%20:Ours%22", "It's 100% :Ours"),
    ],
)
def test_the_tables_are_made_and_used_in_the_schema(url, options, schema):
    query(url, f'CREATE SCHEMA "{schema}"')
    with open_checkpointer(f"{url}?{options}") as saver:
        runner = Runner(chain(asking("go?")).compile(checkpointer=saver))
        run = runner.resume(runner.start({"log": []}).pending[0].id, "yes")
        assert logged(run) == [("go?", "yes")]
    assert schemas_with_tables(url) == [(schema,)]


def test_schemas_on_one_pooler_see_nothing_of_each_other(url):
    query(url, "CREATE SCHEMA a; CREATE SCHEMA b")
    names = ["a", "b", "public"]

    def work(name):
        with open_checkpointer(f"{url}?pgbouncer=true&schema={name}") as saver:
            graph = chain(asking("go?")).compile(checkpointer=saver)
            config = {"configurable": {"thread_id": "same"}}
            for _ in range(5):
                graph.invoke({"log": [name]}, config)
            return graph.get_state(config).values["log"]

    assert at_once(*[lambda name=name: work(name) for name in names]) == [[n] * 5 for n in names]
    with ExitStack() as stack:  # Open transactions, to see each of the pooler's connections.
        others = [stack.enter_context(psycopg.connect(url)) for _ in range(3)]
        paths = {each.execute("SHOW search_path").fetchone() for each in others}
    assert paths == {('"$user", public',)}


def test_workers_may_all_make_the_tables_at_once(url):
    query(url, "CREATE SCHEMA app")
    assert at_once(*[lambda: open_checkpointer(f"{url}?schema=app").close()] * 6) == [None] * 6
    assert schemas_with_tables(url) == [("app",)]


def test_a_missing_schema_is_named_and_nothing_is_made(url):
    with pytest.raises(StoreError, match=r"schema absent does not exist.*CREATE SCHEMA"):
        open_checkpointer(f"{url}?pgbouncer=true&schema=absent")
    assert schemas_with_tables(url) == []
