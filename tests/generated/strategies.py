"""Draws cases. A value that is listed twice is drawn twice as often, and the first is simplest."""

from functools import cache

from hypothesis import strategies as st

from tests.generated import operations as op
from tests.generated.plans import (
    Fetch,
    Gate,
    Loop,
    Note,
    Parallel,
    Refund,
    Sends,
    Spend,
    Subgraph,
    tasks,
)

MOST_TASKS = 4  # for one message. Small cases find as much, and many more fit in a minute.


def among(*values):
    return st.sampled_from(values)


def weighted(*pairs):
    """`one_of` with weights, which it would drop as repeats."""
    choices = [choice for weight, choice in pairs for _ in range(weight)]
    # A bound `__getitem__` would put all choices into the repr that Hypothesis builds.
    return among(*range(len(choices))).flatmap(lambda number: choices[number])


def tuples(elements, *lengths):
    return weighted(*((1, st.tuples(*[elements] * length)) for length in lengths))


sometimes = among(False, False, False, True)

gates = st.builds(
    Gate, asks=among(True, True, False), approvers=among(1, 1, 2), expires=among(False, False, True)
)


def refunds_of(orders, *layouts):
    return st.builds(
        Refund,
        gates=tuples(gates, 1, 2),
        layout=among(*layouts),
        orders=st.just(orders),
        before_last_gate=among("nothing", "nothing", "a node", "a fork to an idle subgraph"),
        node_before_action=st.booleans(),
        idempotent=st.booleans(),
        bank_times_out=among("never", "never", "never", "before paying", "after paying"),
    )


spends = st.builds(
    Spend,
    calls=among(1, 2, 3),
    sends=among(0, 0, 2, 3),
    failures=among(0, 0, 1, 2),
    retried_by=among("nobody", "nobody", "its node", "its subgraph"),
)
fetches = st.builds(
    Fetch,
    failures=among("until repaired", "until repaired", 1, 2),
    handler=among("retries", "escalates at once", "custom"),
)
notes = st.builds(Note, failures=among(0, 1))
working_steps = weighted(
    (1, notes),
    (3, refunds_of(1, "inline")),
    (2, refunds_of(2, "sent", "subgraphs in a row", "subgraphs side by side")),
    (2, spends),
    (2, fetches),
)


def steps_around(inner):
    flows = tuples(inner, 1, 1, 1, 2)
    return weighted(
        (10, working_steps),
        (1, st.builds(Subgraph, flows)),
        (1, st.builds(Loop, flows)),
        (1, st.builds(Sends, flows)),
        (2, st.builds(Parallel, st.tuples(flows, flows))),
    )


plans = tuples(steps_around(steps_around(working_steps)), 1, 1, 1, 2).filter(
    lambda steps: len([*tasks(steps, "")]) <= MOST_TASKS
)

machines = among(0, 1)
renamings = among("every node", "gate", "pay", "subgraph")
commits = among(*range(1, 9), *range(1, 17))
messages = st.builds(op.Message, supersede=st.booleans(), defer=sometimes)
answers = st.builds(op.Answer, yes=among(True, True, False), which=among(0, 1, 2), defer=sometimes)
call_limits = among(1, 2, 3, 5, 8)
offsets = among(0, 0, 0, 0, 0.5, -0.5, 3600, -3600)


def calls(what, faults):
    return st.builds(op.Call, what, machines, st.booleans(), faults)


@cache
def stories(pays, spends, expires):
    """A first message and what follows, with only the faults that can strike such a plan."""
    faults = weighted(
        (8, st.none()),
        (4, st.builds(op.Kill, among("before commit", "after commit"), commits)),
        (2 * pays, st.builds(op.Kill, among("before paying", "after paying"))),
        (2 * spends, st.builds(op.Kill, st.just("model call"), among(1, 2))),
        (1, st.builds(op.Cancel, commits)),
        (1, st.builds(op.CloseStream, among(1, 2, 3))),
        (1, st.builds(op.Drain, commits)),
    )
    operations = weighted(
        (8, calls(answers, faults)),
        (3, calls(messages, faults)),
        (2, calls(st.just(op.Repeat()), faults)),
        (2, calls(among(op.Recover(), op.Sweep()), faults)),
        (4, st.builds(op.Race, tuples(calls(answers, st.none()), 2, 2, 3))),
        (1, st.builds(op.Restart, machines)),
        (6 * expires, st.just(op.PassDeadlines())),
        (2, st.builds(op.ReadAndRollBack, renamings)),
        (1, st.just(op.DriveAndRollBack())),
        (1, st.builds(op.Upgrade, renamings)),
    )
    return st.tuples(calls(messages, faults), tuples(operations, 1, 2, 3, 4, 5, 7)).map(
        lambda story: (story[0], *story[1])
    )


@st.composite
def cases(draw):
    steps = draw(plans)
    work = [step for _, step in tasks(steps, "")]
    plan_gates = [gate for step in work if isinstance(step, Refund) for gate in step.gates]
    operations = stories(
        pays=bool(plan_gates),
        spends=any(isinstance(step, Spend) for step in work),
        expires=any(gate.asks and gate.expires for gate in plan_gates),
    )
    return op.Case(steps, draw(operations), draw(call_limits), (draw(offsets), draw(offsets)))
