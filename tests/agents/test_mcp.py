"""A real MCP server, in a process of its own."""

import asyncio
import sys
from pathlib import Path

import pytest

from agentkit import ActionMiddleware, CircuitBreaker, ResilienceMiddleware, Runner, resilient
from agentkit.testing import tool_call
from tests.support.agents import agent_of, refunds, results, say, strict
from tests.support.worker import lines

SERVER = Path(__file__).parents[1] / "support" / "mcp_bank.py"


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
def test_its_tools_are_actions_and_its_timeouts_open_a_breaker(memory, tmp_path):
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from langchain.mcp import as_langchain_tool

    bank, log = tmp_path / "bank", tmp_path / "log"
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    stdio = StdioTransport(
        sys.executable, [str(SERVER), str(bank)], env=quiet, keep_alive=False, log_file=log
    )
    steps = [refunds(13), refunds(40), refunds(99), tool_call("rates"), tool_call("rates"), strict]
    middleware = ActionMiddleware({"refund": {}}), ResilienceMiddleware(failure_threshold=1)
    breaker = CircuitBreaker(failure_threshold=1)

    class Impatient(Client):
        async def call_tool(self, name, arguments, **options):
            hangs = name == "rates" or arguments["amount"] == 99
            return await super().call_tool(name, arguments, timeout=0.5 if hangs else 30, **options)

    async def converse():
        async with Impatient(stdio) as client:
            tools = {t.name: await as_langchain_tool(t, client) for t in await client.list_tools()}
            runner = Runner(agent_of(steps, [*tools.values()], *middleware, saver=memory))
            run, kinds = await runner.astart(say()), []
            while run.pending:
                kinds.append((pending := run.pending[0]).kind)
                run = await runner.aresume(pending.id, "approve" if len(kinds) < 4 else "done")
            await resilient(tools["rates"], breaker=breaker).ainvoke({})
            return run, kinds

    run, kinds = asyncio.run(converse())
    declined, paid, _, timed_out, not_made = results(run)
    assert (kinds, lines(bank)) == (["approval"] * 3 + ["outcome_unknown"], ["40", "99"])
    assert (declined.status, declined.text) == ("error", "Card declined")
    assert paid.artifact == {"structured_content": {"receipt": 40}}
    assert ("timed out" in timed_out.text, "not made" in not_made.text) == (True, True)
    assert breaker.state == "open"
