"""The `agentkit` command: it reads options, calls the library and draws the result.

Commands reach the library as `agentkit.Name`, which loads on first use, so `--help` is quick.
"""

import io
import os
import sys
from typing import NoReturn

import typer

from agentkit._common.secrets import describe, safe_message
from agentkit._common.text import printable
from agentkit.cli import _answers, _compare, _forks, _operations, _research, _support, _threads
from agentkit.errors import AgentKitError

__all__ = ["main"]

_app = typer.Typer(
    help="Run LangGraph agents, and answer what they ask.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    _research.research,
    _research.ask,
    _research.lab,
    _compare.compare,
    _threads.start,
    _threads.inbox,
    _threads.show,
    _answers.approve,
    _answers.revise,
    _answers.reject,
    _answers.reply,
    _answers.answer,
    _threads.signal,
    _threads.recover,
    _threads.cancel,
    _threads.audit,
    _threads.trace,
    _forks.history,
    _forks.fork,
    _operations.check,
    _operations.sweep,
    _operations.worker,
    _operations.status,
    _operations.prune,
    _support.serve,
):
    _app.command()(_command)
_app.command("eval")(_support.evaluate)


def main() -> NoReturn:
    """Run the command line. An error is a line or two, unless `AGENTKIT_DEBUG` is set."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows is not UTF-8.
    try:
        sys.exit(_app(sys.argv[1:] or ["--help"], prog_name="agentkit", standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        reason = getattr(error, "format_message", error.__str__)()
        _fail(f"{safe_message(ValueError(reason))}\nAdd --help to see the options.", 2)
    except Exception as error:
        if os.environ.get("AGENTKIT_DEBUG"):
            raise
        if isinstance(error, AgentKitError):
            _fail(safe_message(error).replace("supersede=True", "--supersede"), 1)
        _fail(f"{describe(error)}\nSet AGENTKIT_DEBUG=1 to see where.", 1)


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
