import pytest

from tests.support.providers import serve


@pytest.fixture
def server():
    with serve() as server:
        yield server
