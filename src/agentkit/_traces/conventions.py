"""Names and attributes from OpenTelemetry's semantic conventions for generative AI, 0.1."""

from collections.abc import Mapping
from typing import Any

from langchain_core.outputs import LLMResult

from agentkit._common.text import printable

CONVERSATION = "gen_ai.conversation.id"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOOL_ERROR = "tool_error"

Named = tuple[str, dict[str, Any]]

# LangChain's names for the providers that the conventions call something else.
_PROVIDERS = {
    "amazon_bedrock": "aws.bedrock",
    "anthropic-bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "xai": "x_ai",
}


def run(graph: str, thread_id: str, *, is_agent: bool) -> Named:
    operation = "invoke_agent" if is_agent else "invoke_workflow"
    return _operation(operation, "gen_ai.agent.name", graph, thread_id)


def tool(name: str, thread_id: str) -> Named:
    return _operation("execute_tool", "gen_ai.tool.name", name, thread_id)


def model_call(operation: str, metadata: Mapping[str, Any], thread_id: str) -> Named:
    model, provider = metadata.get("ls_model_name") or "", metadata.get("ls_provider") or ""
    name, attributes = _operation(operation, "gen_ai.request.model", model, thread_id)
    return name, attributes | {"gen_ai.provider.name": _PROVIDERS.get(provider, provider)}


def reply(response: LLMResult) -> dict[str, Any]:
    generations = (each for candidates in response.generations for each in candidates)
    message = getattr(next(generations, None), "message", None)
    about = getattr(message, "response_metadata", None) or {}
    tokens = getattr(message, "usage_metadata", None) or {}
    reason = about.get("finish_reason") or about.get("stop_reason")
    return usage(tokens.get("input_tokens"), tokens.get("output_tokens")) | {
        "gen_ai.response.model": about.get("model_name"),
        "gen_ai.response.finish_reasons": [str(reason)] if reason else None,
    }


def usage(input_tokens: int | None, output_tokens: int | None) -> dict[str, Any]:
    """Some servers send zeros in place of a count, and no prompt is that short."""
    if not input_tokens:
        return {}
    return {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": output_tokens}


def _operation(operation: str, attribute: str, subject: str, thread_id: str) -> Named:
    subject = printable(subject)
    attributes = {"gen_ai.operation.name": operation, attribute: subject, CONVERSATION: thread_id}
    return f"{operation} {subject}".strip(), attributes
