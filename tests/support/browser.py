"""Browser fixtures."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser):
    """Each has a profile of its own. A script's error, a pop-up box or a foreign request fails."""
    pages, problems = [], []

    def new_page(**options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
        return page

    yield new_page
    for page in pages:
        page.close()
    assert problems == []
