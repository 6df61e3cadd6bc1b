"""What a search gives, and what counts as one."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agentkit.errors import InputError
from agentkit.search.text import cleaned


class Source(BaseModel):
    """A passage that a report can cite.

    Attributes:
        id: Names the passage within its search.
        title: What the passage is about.
        text: The passage. A blank line separates paragraphs, and code is fenced.
        location: Where a reader finds it: a URL, or a file with its heading, page or line.
        continues: Whether it goes on from an earlier passage under the same title.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    title: str = ""
    text: str
    location: str = ""
    continues: bool = Field(default=False, exclude=True, repr=False)

    @field_validator("*", mode="before")
    @classmethod
    def _cleaned(cls, value: object) -> object:
        return cleaned(value) if isinstance(value, str) else value

    @field_validator("title", "location")
    @classmethod
    def _one_line(cls, value: str) -> str:
        return " ".join(value.split())


@runtime_checkable
class Search(Protocol):
    """Anything that finds sources. It raises when it fails: an error is not a source."""

    def search(self, query: str, limit: int = 5) -> Sequence[Source]:
        """At most `limit` sources, the best first."""


def check_request(query: str, limit: int) -> None:
    if not isinstance(query, str):
        raise InputError(f"The query must be text, got {type(query).__name__}.")
    if not isinstance(limit, int) or limit < 0:
        raise InputError(f"limit must be a whole number, 0 or more, got {limit!r}.")
