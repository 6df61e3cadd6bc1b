"""Fail loudly when LangGraph is not as agentkit knows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from agentkit.errors import ConfigurationError


def broken(assumption: str) -> ConfigurationError:
    return ConfigurationError(
        f"agentkit relies on this: {assumption}. It does not hold with LangGraph "
        f"{version('langgraph')}. Install the LangGraph version that agentkit's package asks for."
    )


@contextmanager
def assuming(assumption: str) -> Iterator[None]:
    """Name the assumption when a private key or attribute is not where it was."""
    try:
        yield
    except (LookupError, AttributeError, ImportError) as error:
        raise broken(assumption) from error
