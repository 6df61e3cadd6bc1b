"""What the routes share: the served Runner, and what one caller reaches of it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import anyio
from fastapi import Depends, HTTPException, Request, Response

from agentkit.errors import ConfigurationError
from agentkit.monitor import Monitor
from agentkit.runner import Catalog, Runner, hosted, ledger_behind
from agentkit.serve._background import Background
from agentkit.serve._caller import Caller
from agentkit.serve._following import Follower
from agentkit.serve._guards import Guards, Limits
from agentkit.store import EVERYONE, NO_TENANT, Scope

if TYPE_CHECKING:
    from agentkit.worker import Workers

FindRunner: TypeAlias = Callable[[str], AbstractContextManager[Runner]]
ToInput: TypeAlias = Callable[[Any, Caller], Any]

VISIT_KEY = "agentkit.visit"


class Site:
    """One for each set of routes. `make_api` and `create_app` explain most arguments.

    Args:
        runs_here: The Runner's own graph is never left to the workers.
    """

    def __init__(
        self,
        runner: Runner,
        limits: Limits | None,
        workers: "Workers | None",
        monitor: Monitor | None,
        *,
        to_input: ToInput | None = None,
        find_runner: FindRunner | None = None,
        runs_here: bool = False,
    ) -> None:
        if not isinstance(runner, Runner):
            raise ConfigurationError("The server takes a Runner. Pass Runner(graph).")
        checkpointer: Any = runner.graph.checkpointer
        self.runner, self.to_input, self.find_runner = runner, to_input, find_runner
        self.limits = limits or Limits()
        self.guards = Guards(self.limits)
        self.monitor = monitor or Monitor(checkpointer)
        self.catalog, self.ledger = Catalog(checkpointer), ledger_behind(runner)
        self.follower = Follower(self.ledger)
        self.background = Background(runner.name, self.limits.threads)
        self.has_been_visited = False
        self._workers, self._runs_here = workers, runs_here

    def workers_for(self, runner: Runner) -> "Workers | None":
        return None if self._runs_here and runner.name == self.runner.name else self._workers


@dataclass(frozen=True)
class Visit:
    """One request of a known caller. Routes reach threads only through its Runners.

    Attributes:
        response: Holds the cookies and headers that the host's dependencies have set.
        stopping: Set during a stream, when the server is told to stop.
    """

    site: Site
    caller: Caller
    response: Response
    stopping: anyio.Event = field(default_factory=anyio.Event)

    @property
    def scope(self) -> Scope:
        caller = self.caller
        tenant = EVERYONE.tenant if caller.all_tenants else caller.tenant or NO_TENANT
        return Scope(tenant, None if caller.is_reviewer else caller.name)

    @property
    def runner(self) -> Runner:
        return hosted(self.site.runner, self.scope)

    @contextmanager
    def runner_for(self, any_id: str) -> Iterator[Runner]:
        """The Runner of a thread, or of the thread of a request. It may be another graph's."""
        find = self.site.find_runner
        thread = self.site.catalog.thread_of(any_id) if find else None
        if not (
            find
            and thread
            and thread.graph != self.site.runner.name
            and self.scope.admits(thread.tenant, thread.started_by)
        ):
            yield self.runner
            return
        with ExitStack() as stack:
            try:
                runner = stack.enter_context(find(thread.id))
            except ConfigurationError as error:
                advice = (
                    f"This server cannot run the graph {thread.graph!r}. Serve it with --graph."
                )
                raise HTTPException(501, advice) from error
            yield hosted(runner, self.scope)

    def check_reviewer(self) -> None:
        if not self.caller.is_reviewer:
            raise HTTPException(403, "Only a reviewer may do this.")

    def check_tenant(self, named: str | None) -> None:
        if not self.caller.all_tenants and named not in (None, self.caller.tenant):
            raise HTTPException(403, "The tenant comes from the caller. Leave it out.")


# FastAPI calls these even where `identify` lacked a header, and then calls no route.
async def _anyone(request: Request) -> Any:
    return request.scope.get(VISIT_KEY)


async def _reviewer(request: Request) -> Any:
    if visit := request.scope.get(VISIT_KEY):
        visit.check_reviewer()
    return visit


Anyone = Annotated[Visit, Depends(_anyone)]
AsReviewer = Annotated[Visit, Depends(_reviewer)]
