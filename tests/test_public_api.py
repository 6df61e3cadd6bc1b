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


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "agentkit":
            yield f"agentkit.{node.attr}"


def test_the_systems_import_only_what_a_user_can():
    """Beside its own files, a system has `_inquiry`, which is held to the same rule."""
    public, systems = set(promises()), Path(agentkit.__file__).parent / "systems"
    seen, private = set(), set()
    for path in systems.rglob("*.py"):
        package = path.relative_to(systems).parts[0]
        own = (f"agentkit.systems.{package}.", "agentkit.systems._inquiry.")
        ours = {name for name in imports_of(path) if name.startswith(("agentkit.", "."))}
        seen |= ours
        private |= {f"{package}: {name}" for name in ours - public if not name.startswith(own)}
    assert {"agentkit.make_approval", "agentkit.search.text.keywords"} <= seen
    assert private == set()
