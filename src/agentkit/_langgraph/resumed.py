"""Notice, while it runs, a subgraph that skips the work which it had saved.

A subgraph that a function or a tool calls cannot be inspected beforehand.
"""

import threading

from agentkit._langgraph import namespaces
from agentkit._langgraph.saved import Saved


class ResumedSubgraphs:
    """The subgraph checkpoints that one call of a graph has loaded, and the tasks that it ran."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[str, Saved] = {}
        self._ran: dict[str, set[str]] = {}

    def loaded(self, saved: Saved) -> None:
        if saved.namespace != namespaces.TOP and (saved.scheduled or saved.interrupts):
            with self._lock:
                self._loaded[saved.namespace], self._ran[saved.namespace] = saved, set()

    def ran(self, namespace: str, task_id: str) -> None:
        """A task of the graph with this namespace began, or saved something."""
        self._ran.get(namespace, set()).add(task_id)

    def started_afresh(self, namespace: str) -> None:
        with self._lock:
            self._loaded.pop(namespace, None)

    def skipped_within(self, namespace: str, task_id: str = "") -> list[str]:
        """Call this when a graph's step, or one task of it, has ended. It gives nodes' paths."""
        with self._lock:
            ended = [each for each in self._loaded if _is_under(each, namespace, task_id)]
            return [node for each in ended for node in self._skipped(self._loaded.pop(each))]

    def _skipped(self, saved: Saved) -> list[str]:
        ran = self._ran[saved.namespace]
        ended = {id_ for id_, task in saved.tasks.items() if task.is_finished or task.is_handled}
        paused = {id_ for id_, task in saved.tasks.items() if task.interrupts}
        # The tasks of an error handler and of a @task need not come again.
        if len(ran | ended) >= len(saved.scheduled) and (not paused or paused & ran or ended):
            return []
        path = namespaces.node_path(saved.namespace)
        return [f"{path}/{node}" for node in saved.scheduled] or [path]


def _is_under(subgraph: str, namespace: str, task_id: str) -> bool:
    if not task_id:
        return namespaces.is_part_of_call(subgraph, namespace)
    # A memory's namespace names no task, so it waits for the end of the step.
    return f":{task_id}" in subgraph
