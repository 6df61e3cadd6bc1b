"""One agent, as a careful user of stock LangChain serves it and as agentkit does."""

import sqlite3
from contextlib import ExitStack, closing
from typing import NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk, HumanMessage, ToolMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agentkit import (
    ActionMiddleware,
    Budget,
    BudgetMiddleware,
    CompactAgentState,
    NotPendingError,
    ResilienceMiddleware,
    Runner,
    open_checkpointer,
)
from agentkit.store._checkpointer import store_of
from benchmarks.replay.recordings import Call, is_action


class Request(NamedTuple):
    id: str
    kind: str
    call: Call


class Agent(ExitStack):
    """`send` and `answer` may be repeated. Each returns the requests that the thread waits on."""

    def __init__(self, url, model, tools, watching):
        super().__init__()
        self.url, self.model, self.tools, self.watching = url, model, tools, watching
        self.actions = [tool.name for tool in tools if is_action(tool.name)]
        self.streamed = ""

    def show(self, event):
        if event["type"] == "messages" and isinstance(event["data"][0], AIMessageChunk):
            self.streamed += event["data"][0].text

    def state(self, thread_id):
        return self.graph.get_state({"configurable": {"thread_id": thread_id}})


class Stock(Agent):
    """Sync durability, and a look at the state before each delivery: it finishes a killed run,
    drops a message whose id is there, and resumes only an interrupt that is open, by its id."""

    label = "Stock"

    def __enter__(self):
        if self.url.startswith("postgres"):
            saver = self.enter_context(PostgresSaver.from_conn_string(self.url))
        else:
            connection = sqlite3.connect(self.url, timeout=30, check_same_thread=False)
            saver = SqliteSaver(self.enter_context(closing(connection)))
        saver.setup()
        saver.put, saver.put_writes = self.watching(saver.put), self.watching(saver.put_writes)
        review = HumanInTheLoopMiddleware(dict.fromkeys(self.actions, True))
        self.graph = create_agent(self.model, self.tools, middleware=[review], checkpointer=saver)
        return self

    def send(self, thread_id, message_id, text):
        state = self.finish_killed_run(thread_id)
        is_known = any(each.id == message_id for each in state.values.get("messages", ()))
        if not (is_known or state.tasks):
            state = self.run(thread_id, {"messages": [HumanMessage(text, id=message_id)]})
        return self.requests(state)

    def answer(self, thread_id, request_id, answer):
        state = self.finish_killed_run(thread_id)
        if any(request.id == request_id for request in self.requests(state)):
            state = self.apply(state, thread_id, request_id, answer)
        return self.requests(state)

    def apply(self, state, thread_id, request_id, answer):
        return self.run(thread_id, Command(resume={request_id: {"decisions": [answer]}}))

    def finish_killed_run(self, thread_id):
        state = self.state(thread_id)
        # Not `state.next`, which is empty between a task's saved result and the next checkpoint.
        return self.run(thread_id, None) if state.tasks and not self.requests(state) else state

    def run(self, thread_id, input):
        config = {"configurable": {"thread_id": thread_id}}
        options = {"stream_mode": "messages", "durability": "sync", "version": "v2"}
        for event in self.graph.stream(input, config, **options):
            self.show(event)
        return self.state(thread_id)

    def requests(self, state):
        return [
            Request(interrupt.id, "approval", Call(action["name"], action["args"]))
            for task in state.tasks
            if task.result is None  # A finished task still shows the interrupt that it had.
            for interrupt in task.interrupts
            for action in interrupt.value["action_requests"]
        ]


class StockThatAsks(Stock):
    """Also asks the reviewer before it runs an action that a killed worker may have begun."""

    label = "Stock, asks after a kill"

    def requests(self, state):
        if any(task.name == "tools" and task.result is None for task in state.tasks):
            (call,) = state.values["messages"][-1].tool_calls
            if is_action(call["name"]):
                made = Call(call["name"], call["args"])
                return [Request(state.tasks[0].id, "outcome_unknown", made)]
        return super().requests(state)

    def apply(self, state, thread_id, request_id, answer):
        if answer["type"] == "approve":
            return super().apply(state, thread_id, request_id, answer)
        if answer["type"] == "done":
            (call,) = state.values["messages"][-1].tool_calls
            result = ToolMessage(answer["result"], tool_call_id=call["id"], name=call["name"])
            self.graph.update_state(state.config, {"messages": [result]}, as_node="tools")
        return self.run(thread_id, None)


class Agentkit(Agent):
    label = "agentkit"
    state_schema = None

    def __enter__(self):
        saver = self.enter_context(open_checkpointer(self.url))
        database = store_of(saver).database
        database.write = self.watching(database.write)
        middleware = [
            ActionMiddleware({name: {} for name in self.actions}),
            BudgetMiddleware(Budget(calls=10_000)),
            ResilienceMiddleware(timeout=60),
        ]
        self.graph = create_agent(
            self.model,
            self.tools,
            middleware=middleware,
            state_schema=self.state_schema,
            checkpointer=saver,
        )
        self.runner = Runner(self.graph, lease_seconds=0.3)
        return self

    def send(self, thread_id, message_id, text):
        input = {"messages": [HumanMessage(text)]}
        options = {"thread_id": thread_id, "idempotency_key": message_id}
        return self.follow(self.runner.stream(input, stream_mode="messages", **options))

    def answer(self, thread_id, request_id, answer):
        try:
            return self.follow(
                self.runner.stream_resume(request_id, answer, stream_mode="messages")
            )
        except NotPendingError:
            # The worker that took the answer may have died with it.
            return self.requests(self.runner.recover(thread_id))

    def follow(self, events):
        for event in events:
            self.show(event)
        return self.requests(event["data"])

    def requests(self, run):
        return [Request(p.id, p.kind, Call(p.name, p.value["args"])) for p in run.pending]


class CompactAgentkit(Agentkit):
    label = "agentkit, `CompactAgentState`"
    state_schema = CompactAgentState
