"""Make Ollama refuse a prompt that does not fit, where it would silently drop a part."""

import json
import os
import re
from typing import Any

import httpx
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage

from agentkit._common.settings import check_count
from agentkit.errors import InputError

_DEFAULT_CONTEXT = 8_192
_CONTEXT_VARIABLE = "OLLAMA_CONTEXT_LENGTH"
_OVERFLOW = re.compile(r"(?:exceeds|longer than) the (?:available )?context")


class PromptTooLongError(InputError, ContextOverflowError):
    """It is LangChain's error too, so that middleware that shortens a history can act on it."""


def settle_options(options: dict[str, Any]) -> None:
    """Turn the options of `load_model` into those of ChatOllama, which ignores unknown ones."""
    timeout = options.pop("timeout")
    options["client_kwargs"] = {"timeout": timeout, **(options.get("client_kwargs") or {})}
    if "max_tokens" in options:
        options["num_predict"] = options.pop("max_tokens")
    if "num_ctx" not in options:
        options["num_ctx"] = _default_context()
    elif options["num_ctx"] is not None:
        check_count("num_ctx", options["num_ctx"])
    if not options.pop("truncate", False):
        # Ollama's client has no argument for this, so it is added on the way out.
        _add_hooks(options, "sync_client_kwargs", request=_forbid_cuts, response=_explain)
        _add_hooks(options, "async_client_kwargs", request=_aforbid_cuts, response=_aexplain)


def check_prompt_fitted(model: object, reply: AIMessage) -> None:
    """Raise if Ollama cut the prompt to size, as for a model that `load_model` did not build."""
    size = getattr(model, "num_ctx", None)
    if size and (reply.response_metadata.get("prompt_eval_count") or 0) >= size:
        raise _too_long(size)


def _default_context() -> int:
    given = os.environ.get(_CONTEXT_VARIABLE, "").strip()
    size: Any = int(given) if given.isdecimal() else given
    if size:  # To Ollama, 0 means that it is not set.
        check_count(_CONTEXT_VARIABLE, size)
    return size or _DEFAULT_CONTEXT


def _add_hooks(options: dict[str, Any], client: str, **ours: object) -> None:
    given = options.get(client) or {}
    hooks = {**options["client_kwargs"], **given}.get("event_hooks") or {}
    joined = {event: [hook, *hooks.get(event, ())] for event, hook in ours.items()}
    options[client] = {**given, "event_hooks": joined}


def _is_chat(request: httpx.Request) -> bool:
    return request.method == "POST" and request.url.path.endswith("/api/chat")


def _forbid_cuts(request: httpx.Request) -> None:
    if _is_chat(request):
        # No reply shows that old messages were dropped (truncate), or that the start of the prompt
        # gave way to a long answer (shift).
        body = json.dumps({**json.loads(request.read()), "truncate": False, "shift": False})
        request.stream = httpx.ByteStream(body.encode())
        request.headers["Content-Length"] = str(len(body))


async def _aforbid_cuts(request: httpx.Request) -> None:
    _forbid_cuts(request)


def _explain(response: httpx.Response) -> None:
    if response.is_error and _is_chat(response.request):
        response.read()
        if _OVERFLOW.search(response.text):
            raise _too_long(json.loads(response.request.read()).get("options", {}).get("num_ctx"))


async def _aexplain(response: httpx.Response) -> None:
    if response.is_error:
        await response.aread()
        _explain(response)


def _too_long(size: int | None) -> PromptTooLongError:
    return PromptTooLongError(
        f"The prompt does not fit Ollama's context{f' (num_ctx={size})' if size else ''}. Shorten "
        f"it, or raise the size with num_ctx= or {_CONTEXT_VARIABLE}, up to the model's own limit."
    )
