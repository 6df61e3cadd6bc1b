"""The boundaries that import-linter cannot see."""

import re
from pathlib import Path

import grimp
import pytest

import agentkit

PACKAGE = Path(agentkit.__file__).parent
INSIDES = {
    "private config keys": r"__pregel|checkpoint_(ns|map)\b",
    "task metadata": r"\blanggraph_[a-z]|graph:step",
    "private channels": r"branch:to|[\"']join:|__(error\w*|interrupt|resume|overwrite)__",
    "reserved names": r"(startswith\(|[!=]= )[\"']__[\"']",
    "the builder": r"\.builder\b",
    "underscore names": r"from langgraph\S* import (\([^)]*|.*)\b_\w",
    "the stock tables": r"\b(FROM|INTO|JOIN|UPDATE|TABLE|ON)[\sf\"']+(checkpoints|writes)\b"
    r"|\bcheckpoint_(blobs|writes|migrations)\b",
}
SQL = r"\bSession\b|\.execute\w*\(|\b(SELECT|INSERT|UPDATE|DELETE)\b|\b(sqlite3|psycopg)"


def mentions(pattern, paths):
    texts = {path.relative_to(PACKAGE): path.read_text(encoding="utf-8") for path in paths}
    assert texts
    return [
        f"{path}: {hit[0]}" for path, text in texts.items() for hit in re.finditer(pattern, text)
    ]


@pytest.mark.parametrize("pattern", INSIDES.values(), ids=INSIDES)
def test_only_one_room_knows_the_insides_of_langgraph(pattern):
    outside = {*PACKAGE.rglob("*.py")} - {*PACKAGE.glob("_langgraph/*.py")}
    assert mentions(pattern, sorted(outside)) == [], "Move this into agentkit._langgraph."


def test_no_block_runs_sql():
    assert mentions(SQL, PACKAGE.glob("blocks/**/*.py")) == [], "Ask the RunHandle instead."


def test_no_circle_leads_through_a_package_itself():
    """import-linter looks for circles only among siblings."""
    graph = grimp.build_graph("agentkit", cache_dir=None)
    circles = [
        (module, package)
        for module in graph.modules
        for package in graph.find_modules_directly_imported_by(module)
        if module.startswith(f"{package}.") and graph.chain_exists(package, module)
    ]
    assert circles == [], "Import from the module that defines the name."
