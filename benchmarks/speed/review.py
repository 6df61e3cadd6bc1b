"""The routes behind the inbox page at 100,000 requests, beside the same at 1,000."""

from contextlib import suppress
from functools import partial

from fastapi.testclient import TestClient
from langgraph.graph import START, StateGraph

from agentkit import ApprovalState, Runner, make_action, make_approval
from agentkit.serve import Limits, create_app
from benchmarks.speed.copies import at_two_sizes, connected, multiply
from benchmarks.speed.timing import at_most, interleaved

# Of each twenty requests.
_ANSWERS = [None] * 10 + ["approve"] * 7 + ["reject"] * 2 + ["fail"]
_CALLS = {
    "The first page, with the counts": "list",
    "The last page": "list?order=newest",
    "Needs attention": "list?view=attention",
    "Decided, by action and decision": "list?view=decided&name=refund&verdict=rejected",
    "A search with one match": "list?q=t3-37.",
    "A search that all match": "list?q=refund",
    "One item": "item?id=thread:t19",
}


class State(ApprovalState):
    answer: str


def review():
    for store, clients in at_two_sizes((100_000, 1000), _filled):
        for shown, path in _CALLS.items():
            seconds = interleaved(9, *(partial(_get, client, path) for client in clients))
            yield at_most(f"{shown}, 100,000 requests, {store}; 1,000", *seconds, None)
        seconds = interleaved(1, *(partial(_get, c, "export.csv?view=decided") for c in clients))
        yield at_most(f"Exporting 50,000 decisions, {store}; 500", *seconds, None)


def _get(client, path):
    client.get(f"/review/{path}").raise_for_status()


def _filled(saver, url, size):
    def propose(state):
        args = {"amount": 149.5, "account": 1234567890123456789, "memo": state["answer"]}
        return {"name": "refund", "args": args, "description": "Refund a standing desk lamp"}

    def refund(amount, account, memo):
        if memo == "fail":
            raise ValueError("The account is closed")

    builder = StateGraph(State).add_node("gate", make_approval(propose, on_approve="pay"))
    builder.add_node("pay", make_action(refund)).add_edge(START, "gate")
    runner = Runner(builder.compile(saver))
    for number, answer in enumerate(_ANSWERS):
        (request,) = runner.start({"answer": answer or "wait"}, thread_id=f"t{number}").pending
        with suppress(ValueError):
            if answer:
                runner.resume(request.id, answer.replace("fail", "approve"), by="lead")
    multiply(url, size // len(_ANSWERS), "agentkit_threads", "agentkit_requests")
    with connected(url) as database:
        database.execute(
            "INSERT INTO agentkit_request_words SELECT seq, thread_id || '. ' ||"
            " (SELECT min(words) FROM agentkit_request_words) FROM agentkit_requests"
            " WHERE seq NOT IN (SELECT seq FROM agentkit_request_words)"
        )
        if url.startswith("postgres"):
            database.commit()
            database.autocommit = True
            database.execute("VACUUM ANALYZE")  # As autovacuum does within a minute.
    client = TestClient(create_app(runner, limits=Limits(requests_per_minute=100_000)))
    counts = {"waiting": size // 2, "attention": size // 20, "decided": size // 2}
    assert client.get("/review/list").json()["counts"] == counts
    assert len(client.get("/review/list?q=t3-37.").json()["items"]) == 1
    return client
