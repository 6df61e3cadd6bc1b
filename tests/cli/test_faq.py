import json
from pathlib import Path

from fastapi import FastAPI

from tests.support.web import serving


def test_embeddings_answer_a_message_in_other_words(agentkit, monkeypatch):
    service = FastAPI()

    @service.post("/embeddings")
    def embed(body: dict):
        about_dogs = ["dog" in text or "puppy" in text for text in body["input"]]
        return {"data": [{"embedding": [float(each), float(not each)]} for each in about_dogs]}

    Path("faq.md").write_text("**Are dogs allowed?** Yes, on a lead.")
    scenario = {"name": "pet", "message": "puppy welcome?", "reply_contains": "on a lead"}
    Path("s.jsonl").write_text(json.dumps(scenario))
    with serving(service) as url:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-testtesttest")
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        result = agentkit("eval", "s.jsonl", "--faq", "faq.md", "--embeddings", "openai:small")
    assert "1 of 1 scenarios passed" in result.stdout


def test_embeddings_that_cannot_be_loaded_are_one_line(agentkit):
    assert "Cannot load 'nobody:x'" in agentkit.error("eval", "--embeddings", "nobody:x")
