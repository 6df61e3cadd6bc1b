"""The airline's tools. They give the recorded results, and log each write to a file."""

import json

from langchain_core.tools import StructuredTool
from langgraph.prebuilt import ToolRuntime

from benchmarks.replay.recordings import Call, is_action
from tests.support.worker import append


def read_log(path):
    """Each write that reached the airline, and its result."""
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [(Call(name, args), result) for name, args, result in rows]


class Airline:
    """It has no idempotency keys: a write that comes twice is made twice."""

    def __init__(self, schemas, after_write):
        self.tools = [self._tool(name, schema) for name, schema in schemas.items()]
        self._after_write = after_write

    def play(self, messages, log):
        self._messages, self._log = messages, log

    def _tool(self, name, schema):
        def run(runtime: ToolRuntime, **args):
            # By place, since equal calls can have different results.
            result = self._result(Call(name, args), len(runtime.state["messages"]))
            if is_action(name):
                append(self._log, json.dumps([name, args, result]))
                self._after_write()
            return result

        description = name.replace("_", " ")
        return StructuredTool(name=name, description=description, args_schema=schema, func=run)

    def _result(self, call, place):
        if place < len(self._messages) and self._messages[place - 1].calls == (call,):
            return self._messages[place].text
        return "Error: the recording has no such call here."
