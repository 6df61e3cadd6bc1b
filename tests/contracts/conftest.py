import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver


@pytest.fixture
def stock(url):
    """LangGraph's own saver on each store in turn. It shares the database of `saver`."""
    kind = SqliteSaver if url.startswith("sqlite") else PostgresSaver
    with kind.from_conn_string(url.removeprefix("sqlite:///")) as opened:
        opened.setup()
        yield opened
