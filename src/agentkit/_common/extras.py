"""Explain a missing optional package."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentkit.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn an `ImportError` in the block into one line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra. "
            f'In your clone of agentkit, run: pip install ".[{extra}]"'
        ) from error
