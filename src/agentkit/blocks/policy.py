"""Who must approve, and by when."""

from collections.abc import Collection
from dataclasses import dataclass

from agentkit._common.settings import check_amount, check_count


@dataclass(frozen=True, kw_only=True)
class ApprovalPolicy:
    """Rules for a gate's requests, enforced by the Runner.

    A request keeps the policy under which it was made. One rejection ends it, and an edit voids
    the votes before it.

    Attributes:
        approvers: How many different people must approve the same arguments.
        roles: Each must be held by at least one approver, and whoever answers needs one of them.
        allow_self_approval: Whether the requester's own approval counts.
        expires_in: Seconds after which an unanswered request is rejected.
    """

    approvers: int = 1
    roles: Collection[str] = ()
    allow_self_approval: bool = False
    expires_in: float | None = None

    def __post_init__(self) -> None:
        check_count("approvers", self.approvers)
        if self.expires_in is not None:
            check_amount("expires_in", self.expires_in)
        roles = [self.roles] if isinstance(self.roles, str) else self.roles
        object.__setattr__(self, "roles", tuple(sorted(set(roles))))
