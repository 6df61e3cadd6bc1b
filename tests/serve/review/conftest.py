import pytest

from tests.support.review import Reviewer


@pytest.fixture
def visit(site, new_page):
    """Opens the page, at a request if one is given. It closes before the server stops."""

    def visit(client, request=None, **options):
        page = new_page(**options)
        page.goto(f"{client.url}/review{f'#{request.id}' if request else ''}")
        return Reviewer(page)

    return visit
