"""A thread runs with its own config and context, or not at all."""

from dataclasses import dataclass, make_dataclass

import pytest
from fastapi.testclient import TestClient
from langgraph.config import get_config
from langgraph.runtime import get_runtime
from pydantic import BaseModel, SecretStr

from agentkit import ConfigurationError, MissingOptionsError, Runner, ThreadInfo, open_checkpointer
from agentkit.serve import create_app
from tests.support.graphs import refund_graph


@dataclass
class Context:
    account: str


def as_context(account):
    return {"context": Context(account)}


def as_config(account):
    return {"config": {"configurable": {"account": account}}}


@pytest.fixture(params=[as_context, as_config])
def given(request):
    return request.param


@pytest.fixture
def paid():
    return []


@pytest.fixture
def graph(memory, paid):
    def refund(amount):
        context = get_runtime().context
        paid.append(context.account if context else get_config()["configurable"].get("account"))

    return refund_graph(refund).compile(memory)


def approved_for_later(runner, account, given):
    (request,) = runner.start(
        {"amount": 1}, thread_id=account, tenant=account, **given(account)
    ).pending
    runner.resume(request.id, "approve", defer=True)


def test_the_server_refuses_before_the_answer_is_spent_and_names_the_fix(graph, given, paid):
    (request,) = Runner(graph).start({"amount": 1}, tenant="north", **given("north")).pending

    def approve(runner):
        return TestClient(create_app(runner)).post(
            f"/inbox/{request.id}", json={"answer": "approve"}
        )

    refused = approve(Runner(graph))
    assert (refused.status_code, "options=" in refused.text, paid) == (501, True, [])
    assert approve(Runner(graph, options=lambda thread: given(thread.tenant))).status_code == 200
    assert paid == ["north"]


def test_a_sweep_never_runs_one_tenant_as_another(make_runner, graph, given, paid, caplog):
    runner = make_runner(graph)
    for account in ("north", "south"):
        approved_for_later(runner, account, given)
    assert runner.sweep() == []
    runner.sweep(**given("south"))
    assert (paid, "options=" in caplog.text) == (["south"], True)
    with pytest.raises(MissingOptionsError):
        runner.recover("north", unattended=True)
    make_runner(graph, options=lambda thread: given(thread.tenant)).sweep(**given("south"))
    assert paid == ["south", "north"]


def test_options_serve_every_call_and_the_callers_own_go_first(make_runner, graph, given, paid):
    asked = []

    async def options(thread):
        asked.append(thread)
        return given(thread.tenant)

    runner = make_runner(graph, options=options)
    (request,) = runner.start({"amount": 1}, thread_id="t", tenant="north", by="clerk").pending
    runner.resume(request.id, "approve", by="lead")
    (request,) = runner.start({"amount": 1}, thread_id="t", by="other").pending
    runner.resume(request.id, "approve", **given("special"))
    assert paid == ["north", "special"]
    assert {*asked} == {ThreadInfo(id="t", tenant="north", started_by="clerk")}


def test_a_direct_call_without_them_runs_and_warns(graph, given, paid, caplog):
    runner = Runner(graph)
    (request,) = runner.start({"amount": 1}, **given("north")).pending
    assert (runner.resume(request.id, "approve").status, paid) == ("done", [None])
    assert "options=" in caplog.text


@pytest.mark.parametrize(
    ("options", "error"),
    [(lambda _: {}["gone"], KeyError), (lambda _: Context("north"), ConfigurationError)],
)
def test_options_that_fail_spend_no_answer(graph, options, error):
    (request,) = Runner(graph).start({"amount": 1}).pending
    with pytest.raises(error):
        Runner(graph, options=options).resume(request.id, "approve")
    assert Runner(graph).inbox() == [request]


def test_no_value_is_stored(sqlite_url, tmp_path):
    with open_checkpointer(sqlite_url) as saver:
        Runner(refund_graph(print).compile(saver)).start({"amount": 1}, **as_context("sk-private"))
    assert not [file for file in tmp_path.iterdir() if b"sk-private" in file.read_bytes()]


class Client:
    def pay(self):
        pass


class Keys(BaseModel):
    keys: list[str]


@pytest.mark.parametrize(
    "kind",
    [
        SecretStr,
        lambda name: [*range(200), name],
        lambda name: Keys(keys=[name]),
        lambda name: Client(),
        lambda name: Client().pay,
        lambda name: make_dataclass(name, [])(),
    ],
)
def test_a_sweep_tells_contexts_apart_by_any_of_their_parts(graph, paid, kind):
    runner, accounts = Runner(graph), {name: kind(name) for name in ("north", "south")}
    for name in accounts:
        approved_for_later(runner, name, lambda name: as_context(accounts[name]))
    runner.sweep(**as_context(accounts["south"]))
    assert paid == [accounts["south"]]


def test_a_sweep_gives_no_tenant_a_context_that_may_be_anothers(graph, given, paid):
    runner = Runner(graph)
    for account in ("north", "south", None):
        approved_for_later(runner, account, lambda _: {})
    runner.sweep(tenant="south", **given("south"))
    runner.sweep(**given("shared"))
    assert sorted(paid, key=str) == [None, "shared", "south"]


def test_later_input_takes_away_nothing_that_a_thread_needs(graph):
    runner = Runner(graph, options=lambda _: as_context("north"))
    runner.start({"amount": 1}, thread_id="t", **as_config("north"))
    (request,) = runner.start({"amount": 2}, thread_id="t", supersede=True).pending
    runner.resume(request.id, "approve", defer=True)
    with pytest.raises(MissingOptionsError, match="account"):
        runner.recover("t", unattended=True)
