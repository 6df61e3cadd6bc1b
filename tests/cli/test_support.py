import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from agentkit import DemoShop
from tests.support.providers import serve
from tests.support.web import order_api, receiver, serving


@contextmanager
def served(*options, **environment):
    command = [sys.executable, "-m", "agentkit", "serve", "--port", "0", *options]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            said = ""
            while not (url := re.search(r"Serving on (\S+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            with httpx.Client(base_url=url[1], timeout=60) as client:
                client.process = process
                yield client, said
        finally:
            process.kill()


def say(client, message):
    return client.post("/chat", json={"thread_id": "t", "message": message}).json()


def test_a_pending_approval_survives_a_kill_and_other_graphs_share_the_inbox(agentkit, handbook):
    with served() as (client, said):
        assert "Classifying with rules" in said
        say(client, "Refund ORD-1002")
    agentkit("research", "When are refunds paid?", "--corpus", handbook)
    with served() as (client, _):
        requests = client.get("/inbox").json()
        assert [request["graph"] for request in requests] == ["support", "research"]
        for request in requests:
            answered = client.post(f"/inbox/{request['id']}", json={"answer": "approve"})
            assert answered.json()["status"] == "done"
        assert "already refunded" in say(client, "refund it")["reply"]


def test_a_shop_brings_its_faq_its_orders_and_its_webhook():
    Path("faq.md").write_text("## Are dogs allowed?\nYes.")
    hook = receiver()
    with serving(order_api(DemoShop(), "tok")) as orders, serving(hook) as hook_url:
        options = ["--faq", "faq.md", "--orders-url", f"{orders}/v1", "--escalation-url", hook_url]
        with served(*options, AGENTKIT_ORDERS_TOKEN="tok") as (client, _):
            assert say(client, "do you allow dogs?")["reply"].startswith("Yes.")
            assert "delivered" in say(client, "Where is ORD-1002?")["reply"]
            assert say(client, "asdkfj")["escalated"]
    ((key, escalation),) = hook.state.posts
    assert (key, escalation["thread_id"]) == (escalation["id"], "t")


def test_an_openai_key_selects_a_model_and_says_so():
    with serve() as provider:
        provider.say('{"label": "order_status", "confidence": 0.9}')
        keys = {"OPENAI_API_KEY": "sk-testtesttest", "OPENAI_BASE_URL": provider.base_url("openai")}
        with served(**keys) as (client, said):
            assert say(client, "¿Dónde está?")["route"] == "order_agent"
    assert ("openai:gpt-4o-mini" in said, "sk-test" in said) == (True, False)


def test_it_refuses_an_open_server_and_a_weak_token(agentkit):
    assert "--reviewers" in agentkit.error("serve", "--host", "0.0.0.0")
    Path("team.csv").write_text("name,token\nlead,shortsecret\n")
    error = agentkit.error("serve", "--reviewers", "team.csv")
    assert ("line 2: token" in error, "shortsecret" in error) == (True, False)


def test_eval_shows_the_misses_and_fails(agentkit):
    Path("s.csv").write_text("message,route\nhi,knowledge_agent\nhi,escalation\n")
    shown = agentkit("eval", "s.csv", status=1).stdout
    assert "FAIL scenario 2. Turn 1 ('hi'): expected route escalation" in shown
    assert re.search(r"escalation +0 +1\n.*\n1 of 2 scenarios passed", shown)
    Path("s.csv").write_text("message,route\nhi,knowledge_agent\n")
    assert agentkit.json("eval", "s.csv")["passed"] == 1
