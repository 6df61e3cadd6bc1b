"""What `update_state` did to a step that had not ended.

It saves a new checkpoint, whose tasks are those that the edges of one node lead to. Pauses stay
behind, and so do the tasks that a `goto` or a `Send` had started.
"""

from collections import Counter
from typing import NamedTuple

from agentkit._langgraph.fitting import Fit
from agentkit._langgraph.namespaces import node_path
from agentkit._langgraph.saved import Saved


class Update(NamedTuple):
    """The calls of `update_state` since the thread last ran. Nodes are given by their paths.

    Attributes:
        checkpoint_ids: The checkpoints that were left behind.
        interrupt_ids: The pauses that wait there.
        dropped: The nodes that were to run, were not stood in for, and will not run now.
        scheduled: The nodes that will run now.
    """

    checkpoint_ids: set[str]
    interrupt_ids: set[str]
    dropped: list[str]
    scheduled: set[str]


def behind(fit: Fit) -> Update:
    """Those on the top graph, and those on the subgraphs that are its nodes."""
    found = Update(set(), set(), [], set())
    for head, graph in fit.updated:
        left = _left_behind(fit, head)
        steps = [fit.snapshot_at(saved, graph).tasks for saved in left]
        unfinished = Counter(task.name for task in steps[0]) if steps else Counter()
        for saved, tasks in zip(left, steps, strict=True):
            finished = {task_id for task_id, task in saved.tasks.items() if task.is_finished}
            unfinished -= Counter(task.name for task in tasks if task.id in finished)
            found.checkpoint_ids.add(saved.id)
            found.interrupt_ids.update(saved.interrupts)
        scheduled = Counter(task.name for task in fit.snapshot_at(head, graph).tasks)
        prefix = f"{node_path(head.namespace)}/".lstrip("/")
        found.dropped.extend(prefix + node for node in sorted(unfinished - scheduled))
        found.scheduled.update(prefix + node for node in scheduled)
    return found


def _left_behind(fit: Fit, saved: Saved) -> list[Saved]:
    """Oldest first."""
    left: list[Saved] = []
    while saved.is_update and saved.parent_id:
        if not (parent := Saved.load(fit.saver, fit.thread_id, saved.namespace, saved.parent_id)):
            break
        left.insert(0, saved := parent)
    return left
