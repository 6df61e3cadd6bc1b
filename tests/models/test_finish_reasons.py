import pytest
from pydantic import BaseModel

from agentkit import ModelOutputError, ask
from tests.support.providers import MODELS, Reply, cloud_model, events

# Whole and valid, so that only the finish reason stands against it.
TEXT = '{"amount": 12}'


class Refund(BaseModel):
    amount: int


def bedrock(reason):
    message = {"role": "assistant", "content": [{"text": TEXT}]}
    usage = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
    return Reply(body={"output": {"message": message}, "stopReason": reason, "usage": usage})


def gemini(reason):
    if reason == "blocked prompt":
        return Reply(body={"promptFeedback": {"blockReason": "OTHER"}})
    candidate = {"content": {"role": "model", "parts": [{"text": TEXT}]}, "finishReason": reason}
    feedback = {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}
    return Reply(body={"candidates": [candidate], "promptFeedback": feedback})


def responses(reason):
    content = [{"type": "output_text", "text": TEXT, "annotations": []}]
    body = {"id": "r", "output": [{"type": "message", "id": "m", "content": content}]}
    if reason == "completed":
        return Reply(body=body | {"status": reason})
    return Reply(body=body | {"status": "incomplete", "incomplete_details": {"reason": reason}})


def chat(reason):
    message = {"role": "assistant", "content": TEXT}
    return Reply(body={"model": "m", "choices": [{"message": message, "finish_reason": reason}]})


def chat_stream(reasons):
    deltas = [({"role": "assistant", "content": TEXT}, None), *(({}, r) for r in reasons.split())]
    return events(*({"choices": [{"delta": d, "finish_reason": r}]} for d, r in deltas))


def anthropic(reason):
    usage = {"input_tokens": 100, "output_tokens": 20}
    body = {"content": [{"type": "text", "text": TEXT}], "stop_reason": reason, "usage": usage}
    if reason == "guardrail":
        body |= {"stop_reason": "end_turn", "amazon-bedrock-guardrailAction": "INTERVENED"}
    return Reply(body=body)


CASES = {
    bedrock: (
        {"name": "bedrock_converse:us.anthropic.claude-haiku-4-5-20251001-v1:0"},
        {"used": ["end_turn"], "cut off": ["max_tokens", "model_context_window_exceeded"]},
        ["content_filtered", "guardrail_intervened"],
    ),
    gemini: (
        {"name": "google_genai:gemini-2.5-flash"},
        {"used": ["STOP"], "cut off": ["MAX_TOKENS", "CONTINUATION"]},
        ["SAFETY", "RECITATION", "SPII", "LANGUAGE", "MODEL_ARMOR", "blocked prompt"],
    ),
    responses: (
        {"name": MODELS["openai"], "use_responses_api": True},
        {"used": ["completed"], "cut off": ["max_output_tokens"]},
        ["content_filter"],
    ),
    chat: (
        {"name": "azure_openai:gpt-4o-mini", "method": "function_calling"},
        {"used": ["stop"], "cut off": ["length", "model_length"]},
        ["content_filter"],
    ),
    chat_stream: (
        {"name": MODELS["openai"], "streaming": True, "method": "function_calling"},
        {"used": ["stop stop"], "cut off": ["length length", "length stop"]},
        ["content_filter content_filter"],
    ),
    anthropic: (
        {"name": MODELS["anthropic"]},
        {"used": ["end_turn"], "cut off": ["model_context_window_exceeded"]},
        ["guardrail"],
    ),
}


@pytest.mark.parametrize("wire", CASES)
def test_a_filtered_answer_is_final_and_one_that_is_cut_off_is_asked_for_again(server, wire):
    settings, others, refusals = CASES[wire]
    model = cloud_model(server, **{key: each for key, each in settings.items() if key != "method"})

    def outcome(reason):
        server.replies[:] = [wire(reason)] * 2
        try:
            ask(model, Refund, "How much?", attempts=2, method=settings.get("method"))
        except ModelOutputError as error:
            if error.usage.calls == 1 and "refused" in str(error):
                return "refused"
            return "cut off" if error.usage.calls == 2 and "cut off" in str(error) else error
        return "used"

    expected = {reason: verdict for verdict, reasons in others.items() for reason in reasons}
    expected |= dict.fromkeys(refusals, "refused")
    assert {reason: outcome(reason) for reason in expected} == expected


def test_a_prompt_that_azure_filters_is_a_refusal_and_another_400_is_not(server):
    model = cloud_model(server, "azure_openai:gpt-4o-mini")
    server.say(*(Reply(status=400, body={"error": {"code": c}}) for c in ("content_filter", "x")))
    with pytest.raises(ModelOutputError, match="refused"):
        ask(model, Refund, "How much?")
    with pytest.raises(Exception, match="400"):
        ask(model, Refund, "How much?")
