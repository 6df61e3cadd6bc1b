"""From `--embeddings PROVIDER:NAME` to an embedding model."""

from typing import TYPE_CHECKING, Any

from agentkit._common.secrets import redact, safe_message
from agentkit.errors import ConfigurationError, MissingExtraError

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

# A customer waits for each call, and words can stand in for one that fails.
_SECONDS = 10
_OPTIONS: dict[str, dict[str, Any]] = {
    # Checking the length would download a tokenizer, and send tokens that other servers refuse.
    "openai": {"timeout": _SECONDS, "max_retries": 1, "check_embedding_ctx_length": False},
    "ollama": {"client_kwargs": {"timeout": 3 * _SECONDS}},  # It may have to load the model.
}


def load_embeddings(name: str) -> "Embeddings":
    from langchain.embeddings import init_embeddings

    provider, _, model = (part.strip() for part in name.partition(":"))
    if not provider or not model:
        raise ConfigurationError(
            "--embeddings takes provider:name, such as openai:text-embedding-3-small or "
            f"ollama:all-minilm. Got {redact(name)!r}."
        )
    provider = provider.lower()
    try:
        return init_embeddings(model, provider=provider, **_OPTIONS.get(provider, {}))
    except ImportError as error:
        raise MissingExtraError(f"Cannot load {name!r}: {error}") from error
    except Exception as error:
        # Each provider has errors of its own, and a validation error quotes the key.
        raise ConfigurationError(f"Cannot load {redact(name)!r}: {safe_message(error)}") from None
