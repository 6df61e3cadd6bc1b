"""Keep the requests and the results of the tool calls that run beside a handoff."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import ParentCommand

from agentkit._langgraph import handoffs
from agentkit._langgraph.events import task_start
from agentkit._langgraph.writes import TaskWrites
from agentkit.blocks import TurnEffects, closed, conversations_in, messages_in, with_results
from agentkit.store import RunHandle


class HandoffWatcher(BaseCallbackHandler):
    """A handoff waits for the requests of its step, and then takes that step's results along."""

    run_inline = raise_error = True
    ignore_agent = ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True

    def __init__(self, handle: RunHandle, serde: SerializerProtocol) -> None:
        self._handle, self._serde = handle, serde
        self._namespaces: dict[UUID | None, str] = {}  # by the run of each graph
        self._steps: dict[str, dict[str, TaskWrites]] = {}

    def step_began(self, namespace: str, tasks: Mapping[str, TaskWrites]) -> None:
        """Its pauses count only if they are raised again."""
        self._steps[namespace] = {id_: task for id_, task in tasks.items() if task.is_finished}

    def task_saved(self, namespace: str, task: TaskWrites) -> None:
        self._steps.setdefault(namespace, {})[task.task_id] = task

    def on_chain_start(self, *args: Any, parent_run_id: UUID | None = None, **event: Any) -> None:
        if (task := task_start(event)) and task.graph_namespace:
            self._namespaces[parent_run_id] = task.graph_namespace

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if not (isinstance(error, ParentCommand) and run_id in self._namespaces):
            return
        tasks = [*self._steps.get(self._namespaces[run_id], {}).values()]
        if interrupts := [interrupt for task in tasks for interrupt in task.interrupts]:
            handoffs.pause_instead(error, interrupts)
        elif isinstance(update := handoffs.update_of(error), dict):
            handoffs.replace_update(error, update | self._with_results(update, tasks))

    def _with_results(self, update: dict[str, Any], tasks: list[TaskWrites]) -> dict[str, Any]:
        written = [*messages_in([task.writes for task in tasks if task.is_finished])]

        # Calls that share a node with the handoff have saved nothing, but the ledger knows them.
        effects = TurnEffects(self._handle, self._serde)
        return {
            key: closed(with_results(messages, written), effects.result_for)
            for key, messages in conversations_in(update).items()
        }
