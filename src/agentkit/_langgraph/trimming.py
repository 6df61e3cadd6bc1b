"""Drop a thread's old checkpoints, but none that a kept one is rebuilt from."""

from itertools import islice

from langgraph.checkpoint.base import BaseCheckpointSaver

from agentkit._langgraph import lineage, namespaces
from agentkit._langgraph.lineage import Link, ancestry
from agentkit._langgraph.tables import Sql
from agentkit._langgraph.vocabulary import check_checkpoint_names
from agentkit.errors import StoreError


def trim(
    sql: Sql, saver: BaseCheckpointSaver[str], thread_id: str, steps: int
) -> tuple[set[str], int]:
    """Keep the latest `steps` checkpoints whole. It gives the ids of those dropped, and the number
    of the oldest step that is still whole."""
    check_checkpoint_names()
    known = lineage.links(sql, thread_id)
    heads = {link.namespace: link for link in known.values()}
    if "" not in heads:
        return set(), 0
    whole = [*islice(ancestry(known, heads[""].id), steps)]
    roots = {link.id for link in whole}
    # A subgraph's checkpoints go with their step, which a direct invoke may not have saved yet.
    calls = (link for link in known.values() if link.namespace)
    keep = roots | {c.id for c in calls if c.root in roots or not c.root or c.root > whole[0].id}
    oldest = [whole[-1]]
    for namespace, head in heads.items():
        if namespaces.is_memory(namespace):
            oldest += islice((old for old in ancestry(known, head.id) if old.id not in keep), 1)
    lists = [_Lists(saver, thread_id, link) for link in oldest]
    for each in lists:
        keep.update(link.id for link in islice(ancestry(known, each.link.id), 1 + each.depth))
    if not (dropped := known.keys() - keep):
        return set(), 0
    before = [each.extent() for each in lists]
    lineage.drop(sql, thread_id, dropped)
    if [each.extent() for each in lists] != before:
        raise StoreError(
            f"Pruning would lose entries of thread {thread_id!r}, so it was left whole."
        )
    return dropped, whole[-1].metadata["step"] + 1


class _Lists:
    """The `DeltaChannel` values of a checkpoint, which are replayed from its ancestors."""

    def __init__(self, saver: BaseCheckpointSaver[str], thread_id: str, link: Link) -> None:
        self.link, self._saver = link, saver
        self._config = namespaces.address(thread_id, link.namespace, link.id)
        saved = saver.get(self._config)
        replayed = saved["channel_versions"].keys() - saved["channel_values"] if saved else set()
        counters = link.metadata.get("counters_since_delta_snapshot", {})
        # A breakpoint after a node is worked out from the parent, so that always stays.
        self.depth = max([1, *(steps for key, (_, steps) in counters.items() if key in replayed)])
        self._keys = [key for key in counters if key in replayed]

    def extent(self) -> dict[str, tuple[int, bool]]:
        found = self._saver.get_delta_channel_history(config=self._config, channels=self._keys)
        return {key: (len(past["writes"]), "seed" in past) for key, past in found.items()}
