"""`ask`, `lab`, `compare`, `history` and `fork`."""

import json
from pathlib import Path

from tests.support.providers import Reply, serve
from tests.support.web import receiver, serving

TWO_PARTS = "When are refunds paid, and where do parcels ship from?"


def test_ask_searches_the_web_caches_it_and_posts_on_approval(agentkit, tavily, monkeypatch):
    tavily.say(
        *[Reply(pages=[("https://example.org/r", "Refunds", "Refunds are paid weekly.")])] * 3
    )
    asking = ("ask", "When are refunds paid?", "--web", "--cache-seconds", 600, "--user", "u1")
    app = receiver()
    with serving(app) as url:
        monkeypatch.setenv("AGENTKIT_WEBHOOK_URL", url)
        request = agentkit.json(*asking, "--webhook")["pending"][0]["id"]
        assert app.state.posts == []
        agentkit("approve", request)
    [(_, body)] = app.state.posts
    assert (body["user_id"], body["sources"][0]["location"]) == ("u1", "https://example.org/r")
    assert "paid weekly" in agentkit(*asking, "--yes").stdout
    assert len(tavily.requests) == 3


def test_a_lab_run_can_be_listed_and_forked(agentkit, handbook):
    files = ("--handoffs", "log.jsonl", "--out", "brief.md")
    run = agentkit.json("lab", TWO_PARTS, "--corpus", handbook, "--yes", *files)
    thread, brief, log = (
        run["thread_id"],
        Path("brief.md").read_text(),
        Path("log.jsonl").read_text(),
    )
    assert json.loads(log.splitlines()[0])["brief"]["sender"] == "planner"
    assert "searchers, searchers" in agentkit("history", thread).stdout

    values = json.dumps({"plan": run["values"]["plan"][:1]})
    shown = agentkit(
        "fork", thread, "--before", "writer", "--values", values, "--thread", "b"
    ).stdout
    assert any(line.startswith("-") and "Leeds" in line for line in shown.splitlines())
    [request] = agentkit.json("inbox")
    assert "Leeds" not in agentkit.json("approve", request["id"])["report"]
    assert (Path("brief.md").read_text(), Path("log.jsonl").read_text()) == (brief, log)
    assert "planner" in agentkit.error("fork", thread, "--before", "nobody")


def test_a_budget_gives_a_partial_brief(agentkit, handbook, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-loopback")
    with serve() as provider:
        provider.say(json.dumps({"subtasks": ["When are refunds paid?", "Where do parcels ship?"]}))
        model = ("--model", "openai:gpt-4o-mini", "--base-url", provider.base_url("openai"))
        ended = agentkit("lab", TWO_PARTS, "--corpus", handbook, *model, "--budget", "tokens=100")
    assert "The budget of 100 tokens is used up." in ended.stdout
    assert "Spent: 1 call, 120 tokens" in ended.stderr
    assert "calls=20" in agentkit.error("lab", "Why?", "--corpus", handbook, "--budget", "lots")


def test_compare_runs_the_sample_with_no_options_and_then_repeats_nothing(agentkit):
    first, second = agentkit("compare"), agentkit("compare")
    assert "| Rubric score, 0 to 100 |" in first.stdout
    assert (first.stderr.count("already done"), second.stderr.count("already done")) == (0, 20)
    assert first.stdout == second.stdout
    assert len([*Path("comparison").iterdir()]) == 5


def test_the_wording_of_a_file_holds_when_another_process_approves(agentkit, handbook):
    Path("de.json").write_text('{"summary": "Überblick", "approval": "Freigabe"}', "utf-8-sig")
    asking = ("research", "When are refunds paid?", "--corpus", handbook, "--wording", "de.json")
    request = agentkit.json(*asking, "--out", "report.md")["pending"][0]["id"]
    Path("de.json").unlink()
    agentkit("approve", request)
    report = Path("report.md").read_text(encoding="utf-8")
    assert "## Überblick" in report
    assert "- Freigabe: approved" in report
