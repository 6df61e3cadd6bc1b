from contextlib import ExitStack

import httpx
import pytest

from agentkit import Runner, build_support_system
from agentkit.serve import Reviewer, create_app
from tests.support.host import hosting
from tests.support.web import serving


@pytest.fixture
def reviewers():
    return [
        Reviewer(name="lead", token="lead-token-0123456789", roles=["finance"]),
        Reviewer(name="clerk", token="clerk-token-0123456789"),
    ]


@pytest.fixture
def site(memory):
    """Serves a graph, by default the support system, and gives a maker of clients."""
    with ExitStack() as stack:

        def start(graph=None, **options):
            runner = Runner(graph or build_support_system(checkpointer=memory))
            url = stack.enter_context(serving(create_app(runner, **options)))

            def client(token=None):
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                return stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=60))

            client.url, client.runner = url, runner
            return client

        yield start


@pytest.fixture
def host(memory):
    """Serves a Runner inside an app of the user's, and gives a maker of clients."""
    with ExitStack() as stack:
        yield lambda runner, **options: stack.enter_context(hosting(runner, **options))
