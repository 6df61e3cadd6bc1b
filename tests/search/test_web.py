"""Tavily's real client against a loopback server."""

import pytest
from langgraph.cache.memory import InMemoryCache

from agentkit import (
    CallTimeoutError,
    CircuitBreaker,
    CircuitOpenError,
    ConfigurationError,
    SearchError,
    WebSearch,
)
from tests.support.providers import Reply
from tests.support.servers import wait_until

FOUND = Reply(pages=[("https://example.org/a", "Tides", "The tide turns at six.")])


def test_pages_become_sources_of_bounded_size(tavily):
    blank, long = (
        ("https://example.org/b", "Blank", " "),
        ("https://example.org/c", None, "x" * 9999),
    )
    tavily.say(Reply(pages=[*FOUND.pages, blank, long]))
    first, second = WebSearch().search("tides " * 200, limit=50)
    assert (first.location, first.title, first.text) == FOUND.pages[0]
    assert (second.title, len(second.text)) == ("https://example.org/c", 3000)
    assert (len(tavily.requests[0]["query"]), tavily.requests[0]["max_results"]) == (400, 20)


def test_no_results_is_an_empty_list_and_is_not_cached(tavily):
    tavily.say(Reply(), FOUND)
    search = WebSearch(cache_seconds=60)
    assert [len(search.search("tides")), len(search.search("tides"))] == [0, 1]


def test_a_wrong_key_is_named_not_shown_and_not_retried(tavily):
    tavily.say(Reply("key-for-loopback is wrong", status=401))
    with pytest.raises(
        SearchError, match=r"^Tavily answered with HTTP 401. Check TAVILY_API_KEY.$"
    ):
        WebSearch().search("tides")
    assert len(tavily.requests) == 1


def test_a_rate_limit_is_waited_out(tavily):
    tavily.say(Reply(status=429, headers={"Retry-After": "7"}), FOUND)
    slept = []
    assert len(WebSearch(sleep=slept.append).search("tides")) == 1
    assert len(slept) == 1
    assert slept[0] >= 7


def test_timeouts_are_retried_and_then_open_the_breaker(tavily):
    tavily.say(Reply(hang=True), Reply(hang=True))
    breaker = CircuitBreaker(failure_threshold=2)
    search = WebSearch(timeout=0.1, attempts=2, breaker=breaker, sleep=lambda seconds: None)
    with pytest.raises((CallTimeoutError, CircuitOpenError)):
        search.search("tides")
    with pytest.raises(CircuitOpenError):
        search.search("tides")
    wait_until(lambda: len(tavily.requests) == 2)


def test_a_repeated_search_is_cached_for_the_set_time(tavily):
    tavily.say(FOUND, FOUND, FOUND)
    cache = InMemoryCache()
    first = WebSearch(cache=cache, cache_seconds=3600).search("Tides")
    assert WebSearch(cache=cache, cache_seconds=3600).search(" tides ") == first
    assert len(tavily.requests) == 1
    brief = WebSearch(cache_seconds=1)
    wait_until(lambda: brief.search("tides") and len(tavily.requests) == 3)


def test_without_a_key_nothing_goes_online(tavily, monkeypatch):
    monkeypatch.delenv("TAVILY_API_KEY")
    with pytest.raises(ConfigurationError, match="TAVILY_API_KEY"):
        WebSearch()
    assert tavily.requests == []
