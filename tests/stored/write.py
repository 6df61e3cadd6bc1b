"""Store a waiting thread of each system, for every later version to finish.

For a release: `python -m tests.stored.write VERSION`, and commit the two files. Never rewrite them.
"""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import agentkit
from tests.support.servers import find_program, running_postgres

HERE = Path(__file__).parent
NOTES = HERE / "notes.md"
QUESTION = "When are refunds paid?"


def runner_of(system, checkpointer, **options):
    if system != "support":
        options["search"] = agentkit.Corpus(NOTES)
    build = getattr(agentkit, f"build_{system}_system")
    return agentkit.Runner(build(checkpointer=checkpointer, **options))


def fill(url):
    with agentkit.open_checkpointer(url) as checkpointer:
        for system in ("research", "web_research", "lab"):
            if hasattr(agentkit, f"build_{system}_system"):
                runner_of(system, checkpointer).start({"query": QUESTION}, thread_id=system)
        policy = agentkit.ApprovalPolicy(approvers=2)
        chat = agentkit.SupportChat(runner_of("support", checkpointer, policy=policy))
        chat.send("support", "How do I track my order?")
        chat.send("support", "Please refund ORD-1002")
        chat.decide("support", True, by="first")


def write_sqlite(target):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        fill("new.db")
        shutil.copy(NOTES, ".")
        command = ["research", QUESTION, "--corpus", NOTES.name, "--db", "new.db", "--by", "asker"]
        subprocess.run([sys.executable, "-m", "agentkit", *command], check=True, input="")
        with contextlib.closing(sqlite3.connect("new.db", isolation_level=None)) as database:
            relative = "UPDATE agentkit_threads SET recipe = replace(recipe, ?, '')"
            database.execute(relative, [f"{Path.cwd()}/"])
            database.execute("VACUUM INTO ?", [str(target)])


def write_postgres(target, fill):
    with running_postgres() as server, server.database() as url:
        fill(url)
        options = ["--no-owner", "--compress=9", f"--file={target}"]
        subprocess.run([find_program("pg_dump"), *options, url], check=True)


if __name__ == "__main__":
    write_sqlite(HERE / f"{sys.argv[1]}.db")
    write_postgres(HERE / f"{sys.argv[1]}.sql.gz", fill)
