"""Draws cases. A value that is listed twice is drawn twice as often, and the first is simplest.

`basic_cases` have only the blocks of 0.2.0, and the documented figures rest on just how they are
drawn. `long_flow_cases` mix those with the blocks for long flows.
"""

from dataclasses import replace
from functools import cache
from itertools import product

from hypothesis import strategies as st

from tests.generated import operations as op
from tests.generated.plans import (
    Fetch,
    Gate,
    Loop,
    Note,
    Parallel,
    Refund,
    Retried,
    Reversal,
    Sends,
    Spend,
    Subgraph,
    Undo,
    Wait,
    gates_in,
    has_notices,
    has_waits,
    visits,
    work_in,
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


def refunds_of(orders, *layouts, gates=gates, lengths=(1, 2)):
    return st.builds(
        Refund,
        gates=tuples(gates, *lengths),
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


def nested(flows, working_steps, weight=5):
    return weighted(
        (weight, working_steps),
        (1, st.builds(Subgraph, flows)),
        (1, st.builds(Loop, flows)),
        (1, st.builds(Sends, flows)),
        (2, st.builds(Parallel, st.tuples(flows, flows))),
    )


def steps_around(inner, working_steps=working_steps):
    return nested(tuples(inner, 1, 1, 1, 2), working_steps, weight=10)


plans = tuples(steps_around(steps_around(working_steps)), 1, 1, 1, 2).filter(
    lambda steps: len(work_in(steps)) <= MOST_TASKS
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


def faults_for(pays, spends, undoes=False):
    return weighted(
        (8, st.none()),
        (4, st.builds(op.Kill, among("before commit", "after commit"), commits)),
        (2 * pays, st.builds(op.Kill, among("before paying", "after paying"))),
        (2 * spends, st.builds(op.Kill, st.just("model call"), among(1, 2))),
        (1, st.builds(op.Cancel, commits)),
        (1, st.builds(op.CloseStream, among(1, 2, 3))),
        (1, st.builds(op.Drain, commits)),
        (3 * undoes, st.builds(op.Kill, among("before undoing", "after undoing"), among(1, 1, 2))),
        (3 * undoes, st.builds(op.Kill, st.just("after commit"), among(*range(8, 32)))),
    )


def basic_operations(faults, expires, answers=answers):
    return weighted(
        (8, calls(answers, faults)),
        (3, calls(messages, faults)),
        (2, calls(st.just(op.Repeat()), faults)),
        (2, calls(among(op.Recover(), op.Sweep()), faults)),
        (4, st.builds(op.Race, tuples(calls(answers, st.none()), 2, 2, 3))),
        (1, st.builds(op.Restart, machines)),
        (6 * expires, st.just(op.PassTime())),
        (2, st.builds(op.ReadAndRollBack, renamings)),
        (1, st.just(op.DriveAndRollBack())),
        (1, st.builds(op.Upgrade, renamings)),
    )


@cache
def stories(pays, spends, expires):
    """A first message and what follows, with only the faults that can strike such a plan."""
    faults = faults_for(pays, spends)
    operations = basic_operations(faults, expires)
    return st.tuples(calls(messages, faults), tuples(operations, 1, 2, 3, 4, 5, 7)).map(
        lambda story: (story[0], *story[1])
    )


@st.composite
def basic_cases(draw):
    steps = draw(plans)
    operations = stories(
        pays=bool(gates_in(steps)),
        spends=any(isinstance(step, Spend) for step in work_in(steps)),
        expires=any(gate.asks and gate.expires for gate in gates_in(steps)),
    )
    return op.Case(steps, draw(operations), draw(call_limits), (draw(offsets), draw(offsets)))


# Long flows

timed_gates = st.builds(
    replace, gates, reminds=among(True, True, False), escalates=among(True, True, False)
)
reversals = st.builds(
    Reversal,
    fails=among("never", "never", "once", "until repaired", "before undoing", "after undoing"),
    takes_key=among(True, True, False),
    has_lookup=sometimes,
)


@st.composite
def with_safeguards(draw, refunds, is_retried=False):
    refund = draw(refunds)
    is_ungated = not refund.gates
    unhandled = "a subgraph is retried" if is_retried else "raises"
    on_error = draw(among(unhandled, "retries", *["goes on"] * (is_ungated and not is_retried)))
    if is_ungated and refund.layout == "sent":
        on_error = unhandled  # a handler cannot send the task again
    trouble = draw(among("never", "never", "declined", "before paying", "after paying"))
    return replace(
        refund,
        bank_times_out="never" if trouble == "declined" else trouble,
        is_declined_once=trouble == "declined",
        on_error=on_error,
        arguments_change=is_ungated and draw(st.booleans()),
        # Only a key tells a loop's next order from a retry, with new arguments, of one in doubt.
        has_business_key=on_error == "goes on" or draw(sometimes),
        key_expires=refund.idempotent and draw(st.booleans()),
        lookup=draw(among("none", "none", "works", "works", "is down")),
        undo=draw(weighted((1, st.none()), (4, reversals))),
    )


ungated = weighted(
    (6, refunds_of(1, "inline", lengths=[0])), (1, refunds_of(2, "sent", lengths=[0]))
)
gated = weighted(
    (2, refunds_of(1, "inline", gates=timed_gates, lengths=[1])),
    (1, refunds_of(2, "sent", "subgraphs side by side", gates=timed_gates, lengths=[1])),
)
retried_actions = with_safeguards(ungated, is_retried=True)
retried = st.builds(
    Retried,
    tuples(nested(tuples(retried_actions, 1), retried_actions), 1, 1, 2),
    by=among("a bare handler", "a handler that records", "a policy"),
    failures=among(1, 1, 0, 2),
)
actions = weighted((5, with_safeguards(ungated)), (3, with_safeguards(gated)), (2, retried))
waits = among(
    Wait(),
    Wait("shipped"),
    Wait(None, times_out=True),
    *[Wait(times_out=True)] * 3,
)
undos = st.builds(Undo, st.booleans())
long_flow_steps = weighted(
    (4, actions),
    (5, waits),
    (2, refunds_of(1, "inline", gates=timed_gates)),
    (1, undos),
    (1, working_steps),
)


def flows_of(steps):
    """Any steps, or an action and an undo with any steps between them."""
    sagas = st.tuples(steps_around(actions, actions), tuples(steps, 0, 1, 1, 2), undos)
    return weighted(
        (1, tuples(steps, 1, 1, 2)), (1, sagas.map(lambda saga: (saga[0], *saga[1], saga[2])))
    )


def is_playable(steps):
    found = [*visits(steps, "")]
    return len(found) <= MOST_TASKS + 2 and not any(
        one.is_beside(other) and cannot_be_beside(one.step, other.step)
        for one, other in product(found, found)
    )


def cannot_be_beside(step, other):
    match step:
        case Undo(has_routes=True):
            # Of undo nodes side by side only one takes its routes, so no plan could say what runs.
            return isinstance(other, Undo)
        case Retried(by="a bare handler" | "a handler that records"):
            # The other changes its input. With new arguments too, only a key shows a retry.
            refunds = (each for each in work_in(step.steps) if isinstance(each, Refund))
            return any(each.arguments_change and not each.has_business_key for each in refunds)
    return False


inner_flows = flows_of(steps_around(long_flow_steps, long_flow_steps))
any_flows = flows_of(nested(inner_flows, long_flow_steps))

# What `any_flows` has too, but so seldom that a fault in it could pass a thousand cases.
timers = weighted((2, waits), (1, refunds_of(1, "inline", gates=timed_gates)))
undoables = st.builds(replace, with_safeguards(ungated), undo=reversals)
unheard = st.builds(
    replace, undoables, idempotent=st.just(True), bank_times_out=st.just("after paying")
)
forgotten = st.builds(replace, unheard, key_expires=st.just(True), on_error=st.just("raises"))
inner_undos = nested(st.tuples(undoables, undos), undos, weight=0)
repeated = st.builds(
    replace, unheard, layout=st.just("inline"), orders=st.just(1), on_error=st.just("retries")
)
# The note holds the undo back to the step in which the action is tried again.
beside_undos = st.builds(
    Parallel, st.tuples(st.tuples(repeated), st.tuples(st.just(Note()), undos))
)
long_flows = weighted(
    (8, any_flows),
    (3, tuples(steps_around(timers, timers), 1, 2)),
    (1, st.tuples(forgotten, undos) | st.tuples(forgotten)),
    (1, st.tuples(undoables, inner_undos)),
    (1, st.tuples(beside_undos)),
).filter(is_playable)
signals = st.builds(
    op.Signal, among(None, None, "packed", "shipped"), among(True, True, False), sometimes
)
sweeps = st.builds(op.Sweep, sometimes)
skips = st.builds(op.PassTime, among(op.A_WHILE, op.A_WHILE, 2 * op.A_WHILE, op.PassTime().seconds))


@cache
def long_stories(pays, undoes, waits, notices, forgets):
    """As `stories`, where an event may come before the first message. Each part is a few steps."""
    faults = faults_for(pays, spends=False, undoes=undoes)
    any_answers = st.builds(replace, answers, as_manager=st.booleans())
    repeats = st.just(op.Repeat())
    racers = weighted((2 * waits, signals), (waits, repeats), (2, sweeps), (1, any_answers))
    only_saved_signals = calls(signals, st.just(op.Kill("after commit")))
    lost_repeats = calls(st.just(op.Recover()), st.just(op.Kill("after paying")))
    a_while = st.just(op.PassTime(op.A_WHILE))
    parts = weighted(
        (8, st.tuples(basic_operations(faults, False, any_answers))),
        (4 * waits, st.tuples(calls(signals, faults))),
        (2 * waits, st.tuples(calls(signals, faults), calls(repeats, faults))),
        (4 * waits, st.tuples(st.builds(op.RaceTimeout, calls(signals, st.none())))),
        (3 * waits, st.tuples(only_saved_signals, skips)),
        (2 * waits, st.tuples(skips, calls(signals, faults))),
        (4 * notices, st.tuples(skips, calls(any_answers, faults))),
        (6 * forgets, st.tuples(a_while, lost_repeats, a_while)),
        (2 * waits + 3 * notices + 4 * forgets, st.tuples(skips)),
        (2 * waits + 4 * notices, st.tuples(skips, calls(sweeps, faults))),
        (
            2 * (waits or notices),
            st.tuples(st.builds(op.Race, tuples(calls(racers, st.none()), 2, 3))),
        ),
    )
    early = tuples(calls(signals, faults), 0, 0, 0, 1, 2) if waits else st.just(())
    return st.tuples(early, st.tuples(calls(messages, faults)), tuples(parts, 1, 2, 3, 4, 6)).map(
        lambda story: sum(story[2], story[0] + story[1])
    )


@st.composite
def long_flow_cases(draw):
    steps = draw(long_flows)
    refunds = [step for step in work_in(steps) if isinstance(step, Refund)]
    operations = long_stories(
        pays=bool(refunds),
        undoes=any(refund.undo for refund in refunds),
        waits=has_waits(steps),
        notices=has_notices(steps),
        forgets=any(refund.key_expires for refund in refunds),
    )
    return op.Case(steps, draw(operations), draw(call_limits), (draw(offsets), draw(offsets)))
