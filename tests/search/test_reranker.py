"""The real cross-encoder, which is downloaded once."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from agentkit import ConfigurationError, load_reranker

pytestmark = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="no rerank extra")


def test_the_command_answers_in_other_words_and_knows_when_it_cannot():
    Path("staff.md").write_text(
        "# Leave\n\nStaff have thirty days of leave.\n\n"
        "# Salaries\n\nStaff receive their salary on the last Friday of each month."
    )

    def researched(question):
        command = ["research", question, "--corpus", "staff.md", "--rerank", "--yes", "--json"]
        output = subprocess.check_output([sys.executable, "-m", "agentkit", *command])
        return json.loads(output)["values"]["report"]

    assert "## Summary\n\n" in (report := researched("When do staff get paid?"))
    assert report.index("last Friday") < f"{report} thirty".index("thirty")
    assert "do not clearly answer" in researched("Where can staff park?")


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(ConfigurationError, match="Cannot load the reranker"):
        load_reranker(str(tmp_path))
