import pytest

from agentkit import CircuitBreaker, is_transient, resilient
from tests.support.providers import MODELS, Reply, aws_exception_event, cloud_model, events

BEDROCK = "bedrock_converse:us.anthropic.claude-haiku-4-5-20251001-v1:0"
GEMINI = "google_genai:gemini-2.5-flash"


def verdicts(server, call, replies):
    """Whether the error of each named reply is transient."""
    found = {}
    for name, reply in replies.items():
        server.say(reply)
        try:
            call("Hi")
        except Exception as error:
            found[name] = is_transient(error)
    assert not server.replies
    return found


def streaming(model):
    return lambda prompt: list(model.stream(prompt))


def aws_error(status, name, **headers):
    return Reply(status=status, headers={"x-amzn-ErrorType": name, **headers}, body={})


def google_error(status, *details):
    return {"error": {"code": status, "message": "Failed", "details": details}}


def test_an_empty_openai_account_is_final_under_any_code_or_status(server):
    errors = {
        "type": {"type": "insufficient_quota", "code": "a_new_code"},
        "code": {"type": "server_error", "code": "insufficient_quota"},
        "billing": {"code": "billing_not_active"},
        "limit": {"code": "project_spend_limit_exceeded"},
        "gateway": {"code": "429", "message": "Upstream said: insufficient_quota"},
        "busy": {"type": "tokens", "code": "rate_limit_exceeded"},
        "upstream": {"code": 502},
    }
    expected = {name: name in ("busy", "upstream") for name in errors}
    model = cloud_model(server, MODELS["openai"])
    for status in (429, 500):
        replies = {name: Reply(status=status, body={"error": e}) for name, e in errors.items()}
        assert verdicts(server, model.invoke, replies) == expected
    replies = {name: events({"error": error}) for name, error in errors.items()}
    assert verdicts(server, streaming(model), replies) == expected


def test_a_failure_of_the_responses_api_is_judged_by_its_code(server):
    expected = {"rate_limit_exceeded": True, "server_error": True, "insufficient_quota": False}
    model = cloud_model(server, MODELS["openai"], use_responses_api=True)
    errors = {code: {"code": code, "message": "Failed"} for code in expected}
    failed = {code: {"id": "r", "output": [], "error": error} for code, error in errors.items()}
    for call, replies in [
        (model.invoke, {code: Reply(body=failed[code]) for code in expected}),
        (streaming(model), {code: events({"type": "error", **errors[code]}) for code in expected}),
        (
            streaming(model),
            {c: events({"type": "response.failed", "response": failed[c]}) for c in expected},
        ),
    ]:
        assert verdicts(server, call, replies) == expected


def test_an_error_inside_anthropics_stream_is_judged_by_its_type(server):
    expected = dict.fromkeys(["overloaded_error", "api_error", "rate_limit_error"], True)
    expected |= dict.fromkeys(["invalid_request_error", "billing_error"], False)
    replies = {kind: events({"type": "error", "error": {"type": kind}}) for kind in expected}
    expected["spent"] = False
    spent = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
    replies["spent"] = Reply(status=429, body={"type": "error", "error": spent})
    model = cloud_model(server, MODELS["anthropic"])
    assert verdicts(server, streaming(model), replies) == expected


def test_bedrocks_errors_are_judged_by_their_status(server):
    passing = {
        "throttled": aws_error(429, "ThrottlingException"),
        "throttled as other AWS services do": aws_error(400, "ThrottlingException"),
        "not ready": aws_error(429, "ModelNotReadyException"),
        "unavailable": aws_error(503, "ServiceUnavailableException"),
        "lost": Reply(hang_up=True),
    }
    final = {
        "invalid": aws_error(400, "ValidationException"),
        "denied": aws_error(403, "AccessDeniedException"),
    }
    found = verdicts(server, cloud_model(server, BEDROCK).invoke, passing | final)
    assert found == dict.fromkeys(passing, True) | dict.fromkeys(final, False)


def test_bedrocks_timeout_and_a_refused_connection_are_transient(server):
    server.say(Reply(hang=True))
    model = cloud_model(server, BEDROCK, timeout=0.05)
    call = resilient(model.invoke, attempts=1, fallback=lambda error: type(error).__name__)
    assert call("Hi") == "ReadTimeoutError"
    server.shutdown()
    server.socket.close()
    assert call("Hi") == "EndpointConnectionError"


def test_an_error_inside_bedrocks_stream_is_judged_by_its_name(server):
    expected = {
        "throttlingException": True,
        "serviceUnavailableException": True,
        "internalServerException": True,
        "modelStreamErrorException": True,
        "validationException": False,
    }
    replies = {name: aws_exception_event(name) for name in expected}
    assert verdicts(server, streaming(cloud_model(server, BEDROCK)), replies) == expected


def test_geminis_errors_are_judged_by_their_status_also_inside_a_stream(server):
    expected = {408: True, 429: True, 503: True, 400: False, 501: False}
    model = cloud_model(server, GEMINI)
    replies = {status: Reply(status=status, body=google_error(status)) for status in expected}
    assert verdicts(server, model.invoke, replies) == expected
    replies = {status: events(google_error(status)) for status in expected}
    assert verdicts(server, streaming(model), replies) == expected


def retry_info(status, delay):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return Reply(status=status, body=google_error(status, {"@type": "Other"}, info))


@pytest.mark.parametrize(
    ("name", "replies", "waits"),
    [
        (
            GEMINI,
            [retry_info(429, "7s"), retry_info(503, "8.5s"), retry_info(429, "99s")],
            [7, 8.5],
        ),
        (BEDROCK, [aws_error(429, "Busy", **{"Retry-After": s}) for s in ("7", "99")], [7]),
        (
            MODELS["openai"],
            [Reply(status=429, headers={"retry-after-ms": ms}) for ms in ("7500", "99000")],
            [7.5],
        ),
    ],
    ids=["gemini", "bedrock", "openai"],
)
def test_the_wait_that_a_provider_asks_for_is_honoured(server, name, replies, waits):
    server.say(*replies)
    slept = []
    model = cloud_model(server, name)
    assert (
        resilient(model.invoke, attempts=9, sleep=slept.append, fallback="later")("Hi") == "later"
    )
    assert slept == waits


@pytest.mark.parametrize("name", [BEDROCK, GEMINI])
def test_a_refused_request_is_an_answer_to_the_breaker(server, name):
    server.say(*(Reply(status=status, body=google_error(status)) for status in (503, 400, 503)))
    breaker = CircuitBreaker(failure_threshold=2)
    call = resilient(cloud_model(server, name).invoke, attempts=1, breaker=breaker)
    for status in (503, 400, 503):
        with pytest.raises(Exception, match=str(status)):
            call("Hi")
    assert breaker.state == "closed"
