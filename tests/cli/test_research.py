import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.servers import free_port

QUESTION = "When are refunds paid?"


def test_yes_gives_a_cited_report_on_standard_output_and_in_a_file(agentkit, handbook):
    Path(handbook, "photo.png").write_bytes(b"\x89PNG\0")
    ended = agentkit("research", QUESTION, "--corpus", handbook, "--yes", "--out", "report.md")
    report = Path("report.md").read_text()
    assert "five working days" in report
    assert "[1]" in report
    assert ended.stdout.strip() == report.strip()
    assert "researcher:" in ended.stderr
    assert "Skipped photo.png" in ended.stderr
    assert agentkit.json("inbox") == []


def test_other_processes_finish_it_without_repeating_the_options(agentkit, handbook, url, tmp_path):
    env = os.environ | {"DATABASE_URL": url}
    asked = agentkit("research", QUESTION, "--corpus", handbook, "--out", "report.md", env=env)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    later = {"env": env, "cwd": elsewhere}
    (first,) = agentkit.json("inbox", **later)
    assert f"agentkit approve {first['id']}" in asked.stderr
    assert "five working days" in agentkit("show", first["id"], **later).stdout

    revised = agentkit.json("revise", first["id"], "Add the shipping warehouse", **later)
    assert "Leeds" in revised["report"]
    assert not Path("report.md").exists()
    agentkit("approve", revised["pending"][0]["id"], "--by", "editor", **later)
    assert "Leeds" in Path("report.md").read_text()
    late = agentkit("approve", first["id"], status=1, **later)
    assert "already answered with revise" in late.stderr


def test_a_rejected_report_is_not_written(agentkit, handbook):
    run = agentkit.json("research", QUESTION, "--corpus", handbook, "--out", "report.md")
    run = agentkit.json("reject", run["pending"][0]["id"], "--reason", "Not needed")
    assert (run["values"]["phase"], Path("report.md").exists()) == ("rejected", False)


def test_with_no_evidence_it_says_so(agentkit, handbook):
    run = agentkit.json("research", "Why do zebras migrate?", "--corpus", handbook, "--yes")
    assert (run["report"], run["values"]["phase"]) == (None, "no_evidence")


def test_on_a_terminal_it_asks_and_a_sources_escape_codes_do_nothing(agentkit, handbook):
    Path(handbook, "evil.txt").write_text("Refunds are paid \x1b]0;owned\x07 on Fridays [/bold].")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "agentkit", "research", QUESTION, "--corpus", handbook]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, b"re\nrev\nAdd the shipping warehouse\napprove\n")
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert (process.returncode, screen.count(b"Your decision")) == (0, 3)
    assert b"Leeds" in screen
    assert b"\x1b]0;" not in screen
    assert agentkit.json("inbox") == []


def test_an_unreachable_model_fails_the_command_and_leaves_a_request(agentkit, handbook):
    model = ("--model", "ollama:any", "--base-url", f"http://127.0.0.1:{free_port()}")
    assert "held up" in agentkit.error("research", QUESTION, "--corpus", handbook, "--yes", *model)
    (pending,) = agentkit.json("inbox")
    assert "retry" in pending["value"]["options"]


@pytest.mark.parametrize(
    ("arguments", "reason", "status"),
    [
        (["research", QUESTION], "--corpus or --model", 1),
        (["research", QUESTION, "--corpus", "nowhere"], "nowhere", 1),
        (["research", " ", "--corpus", "notes"], "empty", 1),
        (["research", QUESTION, "--corpus", "notes", "--out", "no/report.md"], "folder", 1),
        (["research", QUESTION, "--model", "openai:gpt-4o"], "OPENAI_API_KEY", 1),
        (["research", QUESTION, "--model", "a:b", "--base-url", "http://u:hunter2@h"], "secret", 1),
        (["research"], "QUESTION", 2),
        (["approve", "nope", "--note", "a", "--notes", "b"], "different comments", 1),
        (["approve", "nope"], "no request or thread 'nope'", 1),
        (["inbox", "--db", "mysql://user:hunter2@127.0.0.1/db"], "not understood", 1),
    ],
)
def test_an_error_is_a_line_or_two(agentkit, handbook, arguments, reason, status):
    message = agentkit.error(*arguments, status=status)
    assert reason in message
    assert "hunter2" not in message


def test_importing_the_package_and_its_command_loads_nothing_heavy_and_changes_nothing():
    program = (
        "import os, sys; before = dict(os.environ)\n"
        "import agentkit.cli; assert 'langgraph' not in sys.modules\n"
        "from agentkit import *; assert dict(os.environ) == before\n"
        "extras = {'psycopg', 'openai', 'anthropic', 'ollama', 'sklearn', 'fastapi', 'torch'}\n"
        "extras |= {'pypdfium2', 'mammoth', 'docutils'}\n"
        "print(*extras & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""


def test_a_report_is_printed_where_the_output_is_not_unicode(agentkit, handbook, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    ended = agentkit("research", "When are refunds paid?", "--corpus", handbook, "--yes")
    assert "five working days" in ended.stdout
