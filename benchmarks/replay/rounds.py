"""A round plays the conversations through one agent, under one fault, on a new database."""

import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.replay.client import replay
from benchmarks.replay.kills import AIRLINE, DATABASE, choose_kill
from benchmarks.replay.model_server import ModelServer
from benchmarks.replay.schemas import tool_schemas
from benchmarks.replay.sizes import bytes_by_table, saved_bytes
from benchmarks.replay.worker import Worker
from tests.support.providers import running

NO_KILL = "No kill"
KILLS = {"Kill at any write": (DATABASE, AIRLINE), "Kill at an airline write": (AIRLINE,)}


class Round(NamedTuple):
    outcomes: list
    tables: dict
    saved: int


def play_rounds(kind, postgres, conversations, seed):
    """The round without kills goes first, since it counts the moments that the others draw from."""
    schemas = tool_schemas(conversations)
    calm = play_round(kind, postgres, schemas, NO_KILL, [(each, None) for each in conversations])
    rounds = {NO_KILL: calm}
    for fault, kinds in KILLS.items():
        plans = [
            (each, choose_kill(random.Random(f"{seed}/{each.id}"), outcome.moments, kinds))
            for each, outcome in zip(conversations, calm.outcomes, strict=True)
            if any(outcome.moments[written] for written in kinds)
        ]
        rounds[fault] = play_round(kind, postgres, schemas, fault, plans)
    return rounds


def play_round(kind, postgres, schemas, fault, plans):
    if not plans:
        return Round([], {}, 0)
    title = f"{kind.label}, {'Postgres' if postgres else 'SQLite'}, {fault.lower()}"
    outcomes, began = [], time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(postgres.database()) if postgres else str(folder / "agent.db")
        with running(ModelServer()) as model, Worker(kind, url, model.url, schemas) as worker:
            for number, (conversation, kill) in enumerate(plans):
                outcomes.append(replay(conversation, worker, model, folder / f"{number}.log", kill))
                for check, evidence in outcomes[-1].problems.items():
                    _log(f"{title}, {conversation.id}, kill {kill}: {check}: {evidence}")
        wrong = sum(bool(outcome.problems) for outcome in outcomes)
        asked, tables = sum(len(outcome.doubts) for outcome in outcomes), bytes_by_table(url)
        figures = f"{wrong} of {len(plans)} wrong, {asked} asked, {sum(tables.values()):,} bytes"
        _log(f"{title}: {figures}, {time.monotonic() - began:.0f} s")
        return Round(outcomes, tables, saved_bytes(url))


def _log(line):
    sys.stderr.write(f"{line}\n")  # One write, as rounds run side by side.
