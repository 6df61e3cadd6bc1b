"""The model and the searches that a system works with."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeAlias, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.retrievers import RetrieverLike
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphBubbleUp

from agentkit import (
    BudgetExceededError,
    ConfigurationError,
    ModelOutputError,
    Search,
    Source,
    load_model,
)
from agentkit.search import as_search
from agentkit.systems.authoring import (
    Assignment,
    Document,
    ModelAuthor,
    QuotingAuthor,
    as_documents,
)

T = TypeVar("T")

Searches: TypeAlias = Search | RetrieverLike | Sequence[Search | RetrieverLike] | None
Survive: TypeAlias = Callable[[Exception, str], object]
"""Is told of a failure that the work goes on without, and of what it means for the result."""

RESULTS = 3
"""What one query of a short answer brings."""

SEARCH_FAILED = "A search failed, so sources may be missing."


class Toolkit:
    def __init__(
        self,
        model: BaseChatModel | str | None,
        search: Searches,
        context_chars: int,
        clock: Callable[[], float],
    ) -> None:
        chat_model = load_model(model)
        given = search if isinstance(search, list | tuple) else [] if search is None else [search]
        self.searches = [as_search(each) for each in given]  # type: ignore[arg-type]
        self.model = ModelAuthor(chat_model, context_chars=context_chars) if chat_model else None
        self.quoter = QuotingAuthor()
        self._clock = clock
        if not self.searches and not self.model:
            raise ConfigurationError(
                'Research needs sources or a model. Pass search=Corpus("docs/"), '
                'model="ollama:smollm2", or both.'
            )

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)

    def do(self, step: Callable[[ModelAuthor | QuotingAuthor], T], survive: Survive) -> T:
        """A step by the model, or by quoting if there is none or its answer is unusable."""
        if self.model:
            try:
                return step(self.model)
            except ModelOutputError as error:
                survive(error, "A step was done without the model, whose answer was unusable.")
        return step(self.quoter)

    def find(self, query: str, limit: int, survive: Survive) -> list[Document]:
        """What each search finds, or with none what the model recalls. It fails if all do."""
        if self.model and not self.searches:
            notes = self.model.recall(Assignment(question=query))
            return as_documents(notes, query, self.now(), verified=False)
        found: list[Document] = []
        failures: list[Exception] = []
        for search in self.searches:
            try:
                found += as_documents(_traced(search, query, limit), query, self.now())
            except (GraphBubbleUp, BudgetExceededError):
                raise
            except Exception as error:
                failures.append(error)
        if len(failures) == len(self.searches):
            raise failures[0]
        for failure in failures:
            survive(failure, SEARCH_FAILED)
        return found


def _traced(search: Search, query: str, limit: int) -> Sequence[Source]:
    """As a Runnable, a search shows in traces."""

    def find(query: str) -> list[Source]:
        sources = list(search.search(query, limit))[:limit]
        return [Source.model_validate(source, from_attributes=True) for source in sources]

    return RunnableLambda(find, name="search").invoke(query)
