"""The notebooks run in a real kernel, and runs and requests display there."""

from html.parser import HTMLParser
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from agentkit import ApprovalPolicy, Runner
from tests.support.graphs import asking, chain, refund_graph

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize("system", ["research", "web_research", "lab", "support"])
def test_a_notebook_is_stored_executed_and_runs_again(system, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))  # Not a kernel of the developer's.
    notebook = nbformat.read(EXAMPLES / f"{system}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == [*range(1, len(code) + 1)]

    NotebookClient(notebook).execute()

    shown = [output.get("data", {}) for cell in code for output in cell.outputs]
    assert shown[0]["text/markdown"].startswith("```mermaid")
    assert any("(approval)" in each.get("text/html", "") for each in shown)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_run_shows_its_request_with_the_answers_and_the_votes(memory):
    gate = {"policy": ApprovalPolicy(approvers=2)}
    runner = Runner(refund_graph(print, gate).compile(memory))
    [request] = runner.start({"amount": 40}, thread_id="t").pending
    text = Page(runner.resume(request.id, "approve", by="ana")).text
    assert request.choices == ["approve", "edit", "reject"]
    for part in ("t is waiting", request.id, "args.amount40", "approve, edit, reject", "byana"):
        assert part in text


@pytest.mark.parametrize("schema", [None, bool, {"properties": {"type": True}}])
def test_what_a_graph_says_stays_text_of_bounded_size(memory, schema):
    said = "<script>alert(1)</script> $5 or $6 " * 1000
    runner = Runner(chain(asking(said, schema)).compile(memory))
    waiting = runner.start({"log": []})
    for run in (waiting, runner.resume(waiting.pending[0].id, True)):
        page = Page(run)
        assert "script" not in page.tags
        assert "<script>alert(1)</script> $5 or $6" in page.text
        assert len(page.text) < 3000
