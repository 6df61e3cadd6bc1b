"""100 delegations. In every system, a worker makes one call to a model that takes no time."""

import time
import warnings

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph

from agentkit import HandoffBrief, SupervisorState, make_supervisor, make_worker
from agentkit.testing import ScriptedModel, tool_call
from benchmarks.speed.timing import Row, at_most, interleaved

TEAM = {"researcher": "Finds facts.", "writer": "Writes them up."}
TURNS = [*TEAM] * 50
TASK, OBJECTIVE, RESULT = "Write a long report.", "Do the next part.", "A finding. " * 30
LIMIT = {"recursion_limit": 1000}


class State(SupervisorState):
    task: str
    result: str
    parts: int


def ours(worker, by_rule):
    def work(state):
        result = worker.invoke(HandoffBrief.received(state).objective).text
        return {"result": result, "parts": state["parts"] + 1}

    choices = [{"next": name, "reason": "It is due.", "objective": OBJECTIVE} for name in TURNS]
    boss = ScriptedModel(choices)
    rules = {"END": lambda state: state["parts"] == len(TURNS)}
    if by_rule:
        rules |= {name: lambda state, name=name: TURNS[state["parts"]] == name for name in TEAM}
    supervisor = make_supervisor(
        rules=rules, model=boss, workers=TEAM, on_done="END", max_steps=101
    )
    builder = StateGraph(State).add_node("boss", supervisor).add_edge(START, "boss")
    for name in TEAM:
        builder.add_node(name, work).add_edge(name, "boss")
    graph = builder.add_node("END", lambda state: None).compile()
    return boss, lambda: graph.invoke({"task": TASK, "parts": 0}, LIMIT)


def agent_prompts(delegations):
    """The characters that the supervisor and its `make_worker` agents read."""
    turns = [{"next": name, "reason": "It is due.", "objective": OBJECTIVE} for name in TURNS]
    boss = ScriptedModel([*turns[:delegations], {"next": "FINISH", "reason": "It is done."}])
    worker = ScriptedModel([RESULT] * delegations)
    supervisor = make_supervisor(model=boss, workers=TEAM, max_steps=101, max_repeats=None)
    builder = StateGraph(State).add_node("boss", supervisor).add_edge(START, "boss")
    for name in TEAM:
        builder.add_node(name, make_worker(create_agent(worker))).add_edge(name, "boss")
    builder.compile().invoke({"task": TASK}, LIMIT)
    worker.assert_done()
    return characters(boss, worker)


def characters(*models):
    return sum(len(m.text) for model in models for prompt in model.prompts for m in prompt)


def workers_as_tools(worker):
    def work(request: str):
        return worker.invoke(request).text

    tools = [StructuredTool.from_function(work, name=name, description=TEAM[name]) for name in TEAM]
    boss = ScriptedModel([*(tool_call(name, request=OBJECTIVE) for name in TURNS), "Done."])
    graph = create_agent(boss, tools)
    return boss, lambda: graph.invoke({"messages": [TASK]}, LIMIT)


def langgraph_supervisor(worker):
    from langgraph_supervisor import create_supervisor

    def work(state):
        return {"messages": [worker.invoke(state["messages"])]}

    agents = [
        StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile(name=name)
        for name in TEAM
    ]
    boss = ScriptedModel([*(tool_call(f"transfer_to_{name}") for name in TURNS), "Done."])
    with warnings.catch_warnings(action="ignore"):  # It is built on deprecated parts.
        graph = create_supervisor(agents, model=boss).compile()
    return boss, lambda: graph.invoke({"messages": [TASK]}, LIMIT)


def delegation():
    rounds = 5
    builders = [
        lambda worker: ours(worker, by_rule=False),
        lambda worker: ours(worker, by_rule=True),
        workers_as_tools,
        langgraph_supervisor,
    ]
    workers = [[ScriptedModel([RESULT] * 100) for _ in range(rounds + 1)] for _ in builders]
    built = [[*map(build, each)] for build, each in zip(builders, workers, strict=True)]
    runs = [iter([run for _, run in each]) for each in built]
    cpu = interleaved(rounds, *(lambda r=r: next(r)() for r in runs), clock=time.process_time)
    text = []
    for (worker, *_), ((boss, _), *_) in zip(workers, built, strict=True):
        worker.assert_done()
        text.append(characters(boss, worker))

    for at, how in enumerate(("a model", "rules")):
        for peer, name, limits in (
            (2, "`create_agent`", (0.5, 0.2)),
            (3, "langgraph-supervisor", (None, None)),
        ):
            work = f"100 delegations by {how}"
            yield at_most(f"{work}, CPU; {name}", cpu[at], cpu[peer], limits[0])
            yield at_most(
                f"{work}, prompt characters; {name}", text[at], text[peer], limits[1], "{:,}".format
            )
    work = "100 delegations to `make_worker` agents, prompt characters; `create_agent`"
    yield at_most(work, agent_prompts(100), text[2], None, "{:,}".format)
    calls = [len(each[0][0].prompts) for each in built]
    yield Row(
        "Routing calls where rules decide", str(calls[1]), str(calls[2]), "", "0", not calls[1]
    )
