import json
import shlex
import subprocess
import sys

import pytest

from agentkit.cli import main

HANDBOOK = """\
# Handbook

## Refunds

Refunds are paid within five working days. A refund goes back to the card that was charged.

## Shipping

Parcels ship from the Leeds warehouse. Express shipping takes one day.
"""


class Command:
    """The real command, a process a call, with no terminal."""

    def __call__(self, *arguments, status=0, **options):
        ended = subprocess.run(
            [sys.executable, "-m", "agentkit", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **options,
        )
        assert ended.returncode == status, ended.stderr
        return ended

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, status=1):
        message = self(*arguments, status=status).stderr
        lines = message[f"\n{message}".index("\nError: ") :].splitlines()
        assert len(lines) <= 2
        assert "Traceback" not in message
        return " ".join(lines)


@pytest.fixture
def agentkit():
    return Command()


@pytest.fixture
def handbook(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/handbook.md").write_text(HANDBOOK)
    return "notes"


@pytest.fixture
def run(monkeypatch, capsys):
    """The command in this process. Gives what it printed, or with --json its result."""
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["agentkit", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return json.loads(out) if "--json" in line else out + err

    return run
