"""What needs a person's attention, as conditions on a request `r`, an effect `e` or a thread `t`.

Each trouble has one item: the open request that asks about it, else its approval, else its thread.
"""

from agentkit.store._outcomes import IN_DOUBT
from agentkit.store._requests import DUE_AT, IS_LIVE
from agentkit.store._threads import LEASED

_UNSWEPT_SECONDS = 60
_UNTAKEN_SECONDS = 600

ASKS_ABOUT_FAILURE = f"{IS_LIVE} AND is_about_failure = 1"
IS_AT_WORK = f"({LEASED} OR (t.queued = 1 AND t.updated_at > :now - {_UNTAKEN_SECONDS}))"

_IS_ASKING = (
    "EXISTS (SELECT 1 FROM agentkit_requests asked WHERE asked.thread_id = t.id"
    " AND asked.turn = t.turn AND asked.status = 'open' AND asked.is_about_failure = 1)"
)
_IS_OWED = (
    "r.outcome = 'owed' AND NOT EXISTS (SELECT 1 FROM agentkit_effects e"
    " WHERE e.id = r.effect_id AND e.status IN ('done', 'undoing', 'undone'))"
)
# An approval is not overdue while its run goes on, or waits for something that comes before it.
IS_NOT_CARRIED_OUT = (
    f"{_IS_OWED}"
    " AND NOT EXISTS (SELECT 1 FROM agentkit_threads t WHERE t.id = r.thread_id AND t.turn = r.turn"
    f"  AND ({IS_AT_WORK} OR (t.status = 'waiting' AND (r.effect_id IS NULL OR {_IS_ASKING}))))"
)
IS_LEFT_IN_DOUBT = (
    f"{IN_DOUBT} AND NOT EXISTS (SELECT 1 FROM agentkit_requests r WHERE r.thread_id = e.thread_id"
    "  AND r.effect_id = e.id AND (r.outcome = 'owed' OR r.status = 'open'))"
)
_UNFINISHED = "SELECT id FROM agentkit_threads WHERE status IN ('running', 'stalled', 'failed')"
_OVERSLEPT = (
    "SELECT thread_id FROM agentkit_requests WHERE status = 'open'"
    f" AND {DUE_AT} <= :now - {_UNSWEPT_SECONDS} AND expires_at <= :now - {_UNSWEPT_SECONDS}"
)
_DOUBTFUL = (
    "SELECT e.thread_id FROM agentkit_effects e WHERE"
    f" {IS_LEFT_IN_DOUBT} AND EXISTS (SELECT 1 FROM agentkit_threads t"
    f"  WHERE t.id = e.thread_id AND t.tenant = e.tenant AND NOT {_IS_ASKING})"
)
HAS_STOPPED = (
    f"t.id IN ({_UNFINISHED} UNION {_OVERSLEPT} UNION {_DOUBTFUL})"
    " AND (t.status = 'waiting' OR NOT EXISTS (SELECT 1 FROM agentkit_requests r"
    f"  WHERE r.thread_id = t.id AND r.turn = t.turn AND {_IS_OWED})) AND NOT {IS_AT_WORK}"
)
