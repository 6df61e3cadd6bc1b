"""`--out` and `--handoffs`, when another process finishes the thread."""

import json
import subprocess
import sys
from pathlib import Path

from tests.cli.test_support import served

QUESTION = "When are refunds paid?"


def answer(client, request, answer="approve"):
    return client.post(f"/inbox/{request}", json={"answer": answer}).json()


def log_of(client):
    client.process.kill()
    return client.process.stderr.read()


def test_an_answer_in_the_web_inbox_writes_the_files_once(agentkit, handbook):
    def asked(command, *files):
        return agentkit.json(command, QUESTION, "--corpus", handbook, *files)["pending"][0]["id"]

    report, rejected = asked("research", "--out", "report.md"), asked("ask", "--out", "no.md")
    brief = asked("lab", "--out", "brief.md", "--handoffs", "log.jsonl")
    with served() as (client, _):
        thread = answer(client, report)["thread_id"]
        written = Path("report.md").read_text()
        assert ("five working days" in written, "approved by demo" in written) == (True, True)
        Path("report.md").write_text("My own changes")
        assert client.get(f"/threads/{thread}/history").json()["status"] == "done"
        assert client.post(f"/threads/{thread}/recover", json={}).json()["status"] == "done"
        assert Path("report.md").read_text() == "My own changes"

        assert answer(client, rejected, "reject")["status"] == "done"
        revised = answer(client, brief, {"type": "revise", "note": "Add shipping"})
        log = map(json.loads, Path("log.jsonl").read_text().splitlines())
        assert "review" in [each["brief"]["sender"] for each in log]
        assert [*Path().glob("*.md")] == [Path("report.md")]
        answer(client, revised["pending"][0]["id"])
        assert "five working days" in Path("brief.md").read_text()
        assert "WARNING" not in log_of(client)


def test_a_file_that_a_server_cannot_or_must_not_write_is_got_with_show(agentkit, handbook):
    Path("gone").mkdir()
    Path("other.md").write_text("Not a report")
    Path("link.md").symlink_to("other.md")
    asking = ("research", QUESTION, "--corpus", handbook, "--out")
    hint = agentkit(*asking, "gone/report.md").stderr
    agentkit(*asking, "link.md")
    Path("gone").rmdir()
    program = "import socket, agentkit.cli as c; socket.gethostname = lambda: 'laptop'; c.main()"
    subprocess.run([sys.executable, "-c", program, *asking, "far.md"], check=True, input=b"")

    with served() as (client, _):
        runs = [answer(client, request["id"]) for request in client.get("/inbox").json()]
        warnings = log_of(client).splitlines()[-3:]
    reasons = ("No such file", "not a regular file", "by this user on this machine")
    for run, warning, reason in zip(runs, warnings, reasons, strict=True):
        assert (run["status"], reason in warning) == ("done", True)
        assert f"agentkit show {run['thread_id']} --out" in warning
    assert (Path("other.md").read_text(), Path("far.md").exists()) == ("Not a report", False)

    gone, _, far = (run["thread_id"] for run in runs)
    assert f"agentkit show {gone} --out" in hint
    assert f"agentkit show {far} --out" in agentkit("show", far).stderr
    agentkit("show", far, "--out", "far.md")
    assert "five working days" in Path("far.md").read_text()
    assert "--out" not in agentkit("show", far).stderr


def test_a_command_that_cannot_write_one_file_writes_the_other_and_fails(agentkit, handbook):
    Path("gone").mkdir()
    files = ("--out", "gone/brief.md", "--handoffs", "log.jsonl")
    run = agentkit.json("lab", QUESTION, "--corpus", handbook, *files)
    Path("gone").rmdir()
    Path("log.jsonl").unlink()
    error = agentkit.error("approve", run["pending"][0]["id"], "--note", "Sound")
    assert (f"show {run['thread_id']} --out" in error, Path("log.jsonl").exists()) == (True, True)
    values = agentkit.json("show", run["thread_id"])["values"]
    assert (values["phase"], values["approvals"][-1]["comment"]) == ("complete", "Sound")
