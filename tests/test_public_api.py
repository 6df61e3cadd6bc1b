"""Released names, signatures, flags and routes stay."""

import ast
from pathlib import Path

import agentkit
from tests.public_api import frozen, promises


def test_every_promise_is_kept():
    assert sorted(frozen() - set(promises())) == [], "These would break users' programs."


def test_nothing_becomes_public_by_accident():
    new = sorted(set(promises()) - frozen())
    assert new == [], "Make these private, or promise them with: python -m tests.public_api"


def test_the_systems_import_only_what_a_user_can():
    public = {*promises(), "agentkit.search.text"}
    imported = {
        node.module if node.module == "agentkit.search.text" else f"{node.module}.{alias.name}"
        for path in Path(agentkit.__file__).parent.glob("systems/*/*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("agentkit")
        for alias in node.names
    }
    assert "agentkit.make_approval" in imported
    assert {name for name in imported - public if not name.startswith("agentkit.systems")} == set()
