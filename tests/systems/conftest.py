import pytest

from agentkit import Corpus, Runner, build_research_system, open_checkpointer
from tests.systems.shelf import ROWS


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "shelf.jsonl").write_text(ROWS)
    return Corpus(tmp_path / "shelf.jsonl", index_dir=tmp_path / "index")


@pytest.fixture
def research(corpus):
    """Run a question to its end, with no review."""

    def run(query, **options):
        options = {"search": corpus, "require_human_approval": False, **options}
        return build_research_system(**options).invoke({"query": query})

    return run


@pytest.fixture
def runner_with(corpus, tmp_path):
    with open_checkpointer(f"sqlite:///{tmp_path}/runs.db") as saver:

        def build(**options):
            options = {"search": corpus, "sleep": lambda seconds: None, **options}
            return Runner(build_research_system(checkpointer=saver, **options))

        yield build
