"""What `update_state` did to a step that had not ended.

It saves a new checkpoint, whose tasks are those that the edges of one node lead to. Pauses stay
behind, and so do the tasks that a `goto` or a `Send` had started.
"""

from collections import Counter
from typing import NamedTuple

from agentkit._langgraph.fitting import Fit
from agentkit._langgraph.saved import Saved


class Update(NamedTuple):
    """One or more calls of `update_state` in a row.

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


def behind(fit: Fit, head: Saved) -> Update:
    left = [head]
    while left[-1].is_update and left[-1].parent_id:
        if not (parent := Saved.load(fit.saver, fit.thread_id, checkpoint_id=left[-1].parent_id)):
            break
        left.append(parent)
    unfinished: Counter[str] = Counter()
    for saved in left[:0:-1]:
        tasks = fit.graph.get_state(saved.config).tasks
        finished = {task_id for task_id, task in saved.tasks.items() if task.is_finished}
        unfinished = unfinished if saved is not left[-1] else Counter(task.name for task in tasks)
        unfinished -= Counter(task.name for task in tasks if task.id in finished)
    scheduled = Counter(task.name for task in fit.snapshot.tasks)
    return Update(
        checkpoint_ids={saved.id for saved in left[1:]},
        interrupt_ids={each for saved in left[1:] for each in saved.interrupts},
        dropped=sorted(unfinished - scheduled),
        scheduled={*scheduled},
    )
