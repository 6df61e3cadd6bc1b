"""The Python in the README, the docs and the examples runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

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
