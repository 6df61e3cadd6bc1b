"""What the routes share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, TypeAlias

from fastapi import Depends, HTTPException, Request, Response
from langgraph.runtime import RunControl

from agentkit.errors import ConfigurationError, UnknownThreadError
from agentkit.monitor import Monitor
from agentkit.runner import Catalog, Runner
from agentkit.serve._access import Access, Caller
from agentkit.serve._guards import Guards
from agentkit.systems.support import SupportChat

if TYPE_CHECKING:
    from agentkit.worker import Workers

FindRunner: TypeAlias = Callable[[str], AbstractContextManager[Runner]]


@dataclass(frozen=True)
class Site:
    runner: Runner
    catalog: Catalog
    find_runner: FindRunner | None
    chat: SupportChat | None
    access: Access
    guards: Guards
    workers: "Workers | None"
    monitor: Monitor
    control: RunControl = field(default_factory=RunControl)

    def workers_for(self, runner: Runner) -> "Workers | None":
        return None if self.chat and runner is self.runner else self.workers

    @contextmanager
    def runner_for(self, any_id: str) -> Iterator[Runner]:
        """The Runner of a thread, or of the thread of a request."""
        thread = self.catalog.thread_of(any_id)
        if not (thread and self.find_runner) or thread.graph == self.runner.name:
            yield self.runner
            return
        try:
            found = self.find_runner(thread.id)
            with found as runner:
                yield runner
        except ConfigurationError as error:
            advice = f"This server cannot run the graph {thread.graph!r}. Serve it with --graph."
            raise HTTPException(501, advice) from error

    def check_may_read(self, caller: Caller, thread_id: str) -> None:
        """Another customer's thread looks like one that does not exist."""
        if self.chat is None:
            caller.as_staff()
        elif not caller.is_staff and self.chat.owner(thread_id) != caller.owner:
            raise UnknownThreadError(thread_id)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


async def _caller(site: TheSite, request: Request, response: Response) -> Caller:
    return site.access.caller(request, response)


Anyone = Annotated[Caller, Depends(_caller)]


async def _staff(caller: Anyone) -> Caller:
    return caller.as_staff()


Staff = Annotated[Caller, Depends(_staff)]
