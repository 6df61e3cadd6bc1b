"""What was opened and used before `os.fork` works in the parent and in its children."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from agentkit import open_checkpointer

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork")


def run(*arguments):
    """The exit code and the errors of a program in `forking.py`, once its children have ended."""
    ended = subprocess.run(
        [
            sys.executable,
            "-W",
            "ignore::DeprecationWarning",
            "-m",
            "tests.store.forking",
            *arguments,
        ],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
        },
        capture_output=True,
        text=True,
        timeout=120,
    )
    return ended.returncode, ended.stderr


@pytest.mark.parametrize("url", ["memory", "sqlite", "postgres"], indirect=True)
def test_the_parent_and_its_children_use_one_checkpointer_at_once(url):
    assert run("all_at_once", url) == (0, "")


def test_no_child_ends_the_parents_connections(postgres_url):
    url = f"{postgres_url}?application_name=parent"
    assert run("children_leave_connections_alone", url) == (0, "")


def test_a_childs_writes_are_kept_when_the_parent_exits_first(url):
    assert run("parent_exits_first", url) == (0, "")
    with open_checkpointer(url) as saver:
        for word in ("early-0", "parent-0", "late-0"):
            saved = saver.get({"configurable": {"thread_id": word}})
            assert saved["channel_values"]["log"] == [word] * 2


@pytest.mark.parametrize("program", ["child_renews_its_lease", "parents_lease_runs_out"])
def test_each_process_renews_only_its_own_leases(url, program):
    assert run(program, url) == (0, "")


@pytest.mark.parametrize("program", ["slots_and_breakers", "corpus", "web_search"])
def test_what_other_threads_held_is_free_in_the_child(program):
    assert run(program) == (0, "")


def test_the_parent_and_its_children_hand_runs_to_workers(redis):
    assert run("workers") == (0, "")
