"""The Python in the README, the docs and the examples runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentkit import (
    build_lab_system,
    build_research_system,
    build_support_system,
    build_web_research_system,
)
from agentkit.testing import ScriptedModel

ROOT = Path(__file__).parent.parent
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def program_in(path):
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".py" else "\n".join(SNIPPET.findall(text))


SOURCES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*.py")),
]


@pytest.mark.parametrize(
    "path", list(filter(program_in, SOURCES)), ids=lambda path: str(path.relative_to(ROOT))
)
def test_runs(path):
    if path.suffix == ".md":
        Path("program.py").write_text(program_in(path), encoding="utf-8")
        path = "program.py"
    ended = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


DIAGRAMS = {
    "docs/systems/research.md": lambda: build_research_system(model=ScriptedModel()),
    "docs/systems/web-research.md": lambda: build_web_research_system(model=ScriptedModel()),
    "docs/systems/lab.md": lambda: build_lab_system(model=ScriptedModel()),
    "README.md": lambda: build_lab_system(model=ScriptedModel()),
    "docs/systems/support.md": build_support_system,
}


def diagram_of(graph):
    lines = graph.get_graph().draw_mermaid(with_styles=False).expandtabs(2).splitlines()
    edges = "".join(f"{line}\n" for line in lines if "__error_handler__" not in line)
    return f"```mermaid\n{edges}```".replace("__start__", "START").replace("__end__", "END")


@pytest.mark.parametrize("name", DIAGRAMS)
def test_the_diagram_is_that_of_the_compiled_graph(name):
    page = (ROOT / name).read_text(encoding="utf-8")
    diagram = diagram_of(DIAGRAMS[name]())
    assert diagram in page, f"Replace the page's diagram with:\n{diagram}"
