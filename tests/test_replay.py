"""The replay benchmark, on two tiny conversations."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agentkit import InputError
from benchmarks.replay.client import Outcome, problems_of
from benchmarks.replay.model_server import problem_of_prompt
from benchmarks.replay.recordings import load
from benchmarks.replay.worker import Report

ROOT = Path(__file__).parent.parent


def said(role, text):
    return {"role": role, "content": text}


def called(name, result, **args):
    call = {"id": "call_1", "function": {"name": name, "arguments": json.dumps(args)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": result},
    ]


TWO_VOUCHERS = [
    said("user", "A voucher for each of us, please."),
    *called("send_voucher", "Sent V1.", amount=50),
    *called("send_voucher", "Sent V2.", amount=50),
    said("assistant", "Both are on their way."),
]
CANCELLATION = [
    said("user", "Cancel my trip to Malmö."),
    *called("find_trip", "T7", city="Malmö"),
    said("assistant", "Is it T7?"),
    said("user", "Yes."),
    *called("cancel_trip", "Cancelled.", trips=[{"id": "T7"}]),
]


def line(name, messages):
    return json.dumps({"id": name, "messages": messages}, ensure_ascii=False)


LINES = [line("vouchers", TWO_VOUCHERS), line("cancellation", CANCELLATION)]


def written(text):
    path = Path("conversations.jsonl").resolve()
    path.write_bytes(text.encode())
    return path


def test_after_a_kill_agentkit_makes_the_recorded_writes_and_stock_repeats_one():
    command = [sys.executable, "-m", "benchmarks.replay", written("\n".join(LINES))]
    command += ["--sqlite-only", "--agents", "stock", "compact"]
    paths = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    ended = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    compact = "agentkit, `CompactAgentState`"
    # Played, kills, right, wrong writes, wrong transcript, asked and done.
    for fault, agent, counts in [
        ("No kill", "Stock", "2 | 0 | 2 | 0 | 0 | 0"),
        ("Kill at any write", compact, "2 | 2 | 2 | 0 | 0"),
        ("Kill at an airline write", compact, "2 | 2 | 2 | 0 | 0 | 2"),
        ("Kill at an airline write", "Stock", "2 | 2 | 0 | 2 | 0 | 0"),
    ]:
        assert f"| {fault} | {agent} | SQLite | {counts} |" in ended.stdout


def test_each_check_can_fail():
    conversation = load(written(LINES[0]))[0]
    transcript = conversation.transcript
    report = Report(transcript[:-1], is_finished=False, streamed="Both", moments={})
    problems = problems_of(conversation, Outcome(), report, conversation.writes[:1], ["Refused."])
    assert {*problems} == {"writes", "transcript", "approvals", "prompts", "finish", "stream"}

    assert problem_of_prompt(transcript[:3], transcript) is None
    assert "followed by its result" in problem_of_prompt(transcript[:4], transcript)
    assert "must answer a call" in problem_of_prompt([*transcript[:3], transcript[2]], transcript)
    assert "not a prefix" in problem_of_prompt(transcript[:1] * 2, transcript)


def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing():
    clean = load(written("\n".join(LINES)))
    assert load(written("\ufeff" + "\r\n\r\n".join(LINES) + "\r\n \r\n")) == clean


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "Cannot read missing.jsonl"),
        ("\n", "has no conversations"),
        (f"{LINES[0]}\n{LINES[1][:-9]}", "line 2: Invalid JSON"),
        ('{"id": "a"}', "line 1: messages: Field required"),
        (f"{LINES[0]}\n{LINES[0]}", "line 2: the id 'vouchers' is repeated"),
        (line("a", TWO_VOUCHERS[:2]), "has no result"),
        (line("a", TWO_VOUCHERS[1:]), "the role must be user"),
    ],
    ids=["missing", "empty", "cut", "no messages", "same id", "open call", "order"],
)
def test_a_bad_file_is_refused_with_its_place(text, reason):
    with pytest.raises(InputError, match=reason):
        load("missing.jsonl" if text is None else written(text))
