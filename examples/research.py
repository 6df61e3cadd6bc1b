"""Research a question over this project's docs, send the report back once, and approve it."""

from pathlib import Path

from agentkit import Corpus, Runner, build_research_system, open_checkpointer

docs = Corpus(Path(__file__).parent.parent / "docs")
runner = Runner(build_research_system(search=docs, checkpointer=open_checkpointer("memory")))

run = runner.start({"query": "What happens when a worker loses its lease?"})
run = runner.resume(run.pending[0].id, {"type": "revise", "feedback": "Also cover the heartbeat"})
run = runner.resume(run.pending[0].id, "approve", by="editor")
print(run.values["report"])
