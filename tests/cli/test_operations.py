"""`status`, `prune`, and the server's part in operations."""

import threading
from pathlib import Path

import pytest
import standardwebhooks

from agentkit import Runner, open_checkpointer
from tests.cli.test_support import served
from tests.support.graphs import Bank, asking, chain, refund_graph
from tests.support.inboxes import http_inbox
from tests.support.servers import is_listening, wait_until
from tests.support.web import receiver, serving
from tests.support.worker import append, lines


@pytest.fixture
def one_failure_in_two():
    with open_checkpointer() as saver:
        graph = refund_graph(Bank(ValueError("no card")).refund).compile(checkpointer=saver)
        runner = Runner(graph, name="shop")
        with pytest.raises(ValueError, match="no card"):
            runner.resume(runner.start({"amount": 40}).pending[0].id, "approve")


def test_status_shows_the_figures_and_fails_on_a_critical_alert(
    agentkit, one_failure_in_two, monkeypatch
):
    app = receiver()
    with serving(app) as url:
        monkeypatch.setenv("AGENTKIT_ALERT_URL", url)
        shown = agentkit("status", "--notify", status=3).stdout
    assert all(text in shown for text in ("1 (50.0%)", "CRITICAL shop: 50.0% of the runs failed"))
    assert [body["rule"] for _, body in app.state.posts] == ["error_rate"]
    assert agentkit.json("status", "--alerts", "error_rate=60%,cap_used=off")["alerts"] == []
    assert "like 90m" in agentkit.error("status", "--since", "yesterday")


def test_the_command_signs_its_posts_if_it_has_a_secret(agentkit, one_failure_in_two, monkeypatch):
    monkeypatch.setenv("AGENTKIT_WEBHOOK_SECRET", secret := "whsec_" + "c2VjcmV0" * 4)
    with http_inbox() as receiving:
        monkeypatch.setenv("AGENTKIT_ALERT_URL", receiving.url)
        agentkit("status", "--notify", status=3)
    ((headers, body),) = receiving.posts
    assert standardwebhooks.Webhook(secret).verify(body, headers)["id"] == headers["webhook-id"]


def test_the_server_has_metrics_and_posts_alerts(one_failure_in_two):
    app = receiver()
    with serving(app) as url, served(AGENTKIT_ALERT_URL=url) as (client, _):
        metrics = client.get("/metrics").text
        wait_until(lambda: app.state.posts)
    assert 'agentkit_errors{graph="shop"} 1.0' in metrics
    assert 'agentkit_breakers{name="The order API",state="closed"} 1.0' in metrics


def test_prune_counts_first_if_asked(agentkit, handbook):
    agentkit("research", "When are refunds paid?", "--corpus", handbook, "--yes")
    assert "Would drop: threads 1," in agentkit("prune", "--older-than", "0s", "--dry-run").stdout
    assert agentkit.json("prune", "--older-than", "30d")["threads"] == 0
    assert agentkit.json("prune", "--older-than", "0s")["threads"] == 1
    assert "--keep-steps" in agentkit.error("prune")


def two_steps_after_a_question():
    def first(state):
        append("steps", "first")
        wait_until(Path("go").exists)

    def second(state):
        append("steps", "second")

    return chain(asking("Go?"), first, second)


def test_sigterm_drains_the_server_and_the_next_ones_sweep_goes_on():
    with open_checkpointer() as saver:
        runner = Runner(two_steps_after_a_question().compile(checkpointer=saver))
        request = runner.start({"log": []}, thread_id="t").pending[0]
        options = ("--graph", f"{__name__}:two_steps_after_a_question")
        root = str(Path(__file__).parents[2])
        with served(*options, PYTHONPATH=root) as (client, _):
            path, body = f"/inbox/{request.id}", {"json": {"answer": "yes"}}
            (answering := threading.Thread(target=client.post, args=[path], kwargs=body)).start()
            wait_until(lambda: lines("steps"))
            client.process.terminate()
            wait_until(lambda: not is_listening(client.base_url.port))
            Path("go").touch()
            answering.join()
            client.process.wait(60)
        assert lines("steps") == ["first"]
        with served(*options, PYTHONPATH=root):
            wait_until(lambda: runner.get("t").status == "done")
    assert lines("steps") == ["first", "second"]
