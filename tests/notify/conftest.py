import pytest

from tests.support.inboxes import http_inbox, mail_inbox


@pytest.fixture
def web():
    with http_inbox() as server:
        yield server


@pytest.fixture
def smtp():
    with mail_inbox() as server:
        yield server
