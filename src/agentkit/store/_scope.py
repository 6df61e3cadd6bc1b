"""Whose threads a call may reach."""

from typing import NamedTuple

NO_TENANT = ""
"""How the ledger writes the tenant of a thread that has none."""


class Scope(NamedTuple):
    """`None` admits anyone's.

    Attributes:
        tenant: The thread's tenant.
        started_by: Who gave it its first input.
    """

    tenant: str | None = None
    started_by: str | None = None

    def admits(self, tenant: str, started_by: str | None) -> bool:
        return self.tenant in (None, tenant) and self.started_by in (None, started_by)

    @property
    def condition(self) -> str:
        """For a row of threads, or with only a tenant for any row that has one. It takes this
        scope's fields as parameters."""
        given = (name for name, value in self._asdict().items() if value is not None)
        return " AND ".join(f"{name} = :{name}" for name in given) or "TRUE"


EVERYONE = Scope()
