"""LangSmith's real client against a loopback server."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from fastapi import FastAPI, HTTPException, Request

from tests.cli.conftest import Command
from tests.support.web import serving

PROJECT = str(uuid4())


def traced(status, seconds, *, is_root=True, hours_ago=0.1):
    began = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
    usage = {"total_tokens": 100, "total_cost": 0.01}
    times = {"start_time": began, "latency_seconds": seconds}
    return {"name": "lab", "status": status, "is_root": is_root, **times, **usage}


RUNS = [
    traced("SUCCESS", 1),
    traced("INTERRUPTED", 2),
    traced("ERROR", 3, is_root=False),
    traced("ERROR", 6),
    traced("PENDING", None, hours_ago=2),
    traced("ERROR", 9, hours_ago=48),
]


def langsmith():
    """Gives only what is selected, two runs a page."""
    app = FastAPI()

    @app.get("/info")
    def info():
        return {"version": "0.18.0"}

    @app.get("/sessions")
    def projects(request: Request, name: str):
        if request.headers["x-api-key"] != "key-for-loopback":
            raise HTTPException(401)
        project = {"id": PROJECT, "name": name, "tenant_id": PROJECT, "reference_dataset_id": None}
        return [project] if name == "bridges" else []

    @app.post("/api/v2/runs/query")
    def query(body: dict):
        assert body["project_ids"] == [PROJECT]
        roots = [run for run in RUNS if body.get("is_root") in (None, run["is_root"])]
        runs = [run for run in roots if run["start_time"] >= body["min_start_time"]]
        at, fields = int(body.get("cursor", 0)), [name.lower() for name in body["selects"]]
        items = [{name: run[name] for name in fields} for run in runs[at : at + 2]]
        return {"items": items, "next_cursor": str(at + 2) if runs[at + 2 :] else None}

    return app


@pytest.fixture
def agentkit(monkeypatch):
    with serving(langsmith()) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", "key-for-loopback")
        yield Command()


def test_root_runs_of_every_page_make_the_same_summary(agentkit):
    health = agentkit.json("status", "--langsmith", "bridges", status=3)
    lab = health["graphs"]["lab"]
    assert (lab["runs"], lab["errors"], lab["tokens"], lab["cost"]) == (3, 1, 300, 0.03)
    assert lab["working_time"] == {"count": 3, "mean": 3, "p50": 2, "p95": 6}
    assert [alert["rule"] for alert in health["alerts"]] == ["error_rate", "idle_seconds"]


def test_a_wrong_project_or_key_is_one_line(agentkit, monkeypatch):
    assert "not found" in agentkit.error("status", "--langsmith", "brides")
    monkeypatch.setenv("LANGSMITH_API_KEY", "a-wrong-key-0123")
    message = agentkit.error("status", "--langsmith", "bridges")
    assert ("Cannot read" in message, "a-wrong-key" in message) == (True, False)
    monkeypatch.delenv("LANGSMITH_API_KEY")
    assert "needs LANGSMITH_API_KEY" in agentkit.error("status", "--langsmith", "bridges")
