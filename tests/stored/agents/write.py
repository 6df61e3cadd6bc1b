"""Write the databases of this folder with an old release, as `unfinished/write.py` does."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

import agentkit
from agentkit.testing import ScriptedModel
from tests.stored.unfinished.write import write_sqlite
from tests.stored.write import write_postgres

HERE = Path(__file__).parent
LEASE = [{"action_request": {"action": "end_lease", "args": {}}, "config": {"allow_accept": True}}]


def refunding(paid):
    def refund(amount: int) -> str:
        """Refund an amount. The bank does not confirm 13."""
        paid.append(amount)
        if amount == 13:
            raise TimeoutError
        return "refunded"

    return refund


def calling(*amounts):
    calls = [{"name": "refund", "args": {"amount": each}, "id": f"c{each}"} for each in amounts]
    return AIMessage("", tool_calls=calls)


def one_node(checkpointer, name, node):
    builder = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node")
    return agentkit.Runner(builder.compile(checkpointer), name=name)


def tool_node(checkpointer, paid):
    tools = ToolNode([agentkit.make_action_tool(refunding(paid))])
    return one_node(checkpointer, "tool node", tools)


def inbox(checkpointer):
    return one_node(checkpointer, "inbox", lambda state: interrupt(LEASE) and {})


def fill(url):
    with agentkit.open_checkpointer(url) as checkpointer:
        tool = agentkit.make_action_tool(refunding([]), when=lambda args: args["amount"] > 20)
        model = ScriptedModel([calling(5, 13, 40)])
        agent = agentkit.Runner(
            create_agent(model, [tool], checkpointer=checkpointer), name="agent"
        )
        agent.start({"messages": [("user", "Refund me.")]}, thread_id="agent")

        runner = tool_node(checkpointer, [])
        run = runner.start({"messages": [calling(1, 2)]}, thread_id="tool node")
        runner.resume(run.pending[0].id, "approve")
        inbox(checkpointer).start({"messages": []}, thread_id="inbox")


if __name__ == "__main__":
    write_sqlite(HERE / f"{sys.argv[1]}.db", fill)
    write_postgres(HERE / f"{sys.argv[1]}.sql.gz", fill)
