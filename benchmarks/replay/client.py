"""Play one conversation as its customer and its reviewer, and judge how it ended."""

from dataclasses import dataclass, field

from benchmarks.replay.airline import read_log
from benchmarks.replay.worker import AgentError


@dataclass
class Outcome:
    """`problems` has the evidence for each check that failed, under the check's name."""

    kills: int = 0
    approved: list = field(default_factory=list)
    doubts: list = field(default_factory=list)
    moments: dict = field(default_factory=dict)
    problems: dict = field(default_factory=dict)


class Reviewer:
    """Approves everything. It knows the airline's log, and not the recording."""

    def __init__(self, log, outcome):
        self._log, self._outcome = log, outcome
        self._logged_before, self._seen = 0, set()

    def decide(self, request):
        if request.id in self._seen:
            raise AgentError(f"The request about {request.call.name} is open after its answer")
        self._seen.add(request.id)
        log = read_log(self._log)
        if request.kind == "approval":
            if len(log) > len(self._outcome.approved):
                self._outcome.problems["writes"] = "the airline has more writes than approvals"
            self._logged_before = len(log)
            self._outcome.approved.append(request.call)
            return {"type": "approve"}
        # An equal write from before the approval is another one.
        results = [result for call, result in log[self._logged_before :] if call == request.call]
        answer = {"type": "done", "result": results[0]} if results else {"type": "retry"}
        self._outcome.doubts.append(answer["type"])
        return answer


def replay(conversation, worker, model, log, kill):
    def deliver_twice(method, *arguments):
        worker.call(method, conversation.id, *arguments)
        return worker.call(method, conversation.id, *arguments)

    outcome = Outcome()
    reviewer = Reviewer(log, outcome)
    model.play(conversation.transcript)
    worker.play(conversation.messages, log, kill)
    try:
        for place, message in enumerate(conversation.messages):
            if message.role == "user":
                requests = deliver_twice("send", f"message-{place}", message.text)
                while requests:
                    requests = deliver_twice("answer", requests[0].id, reviewer.decide(requests[0]))
    except AgentError as error:
        outcome.problems["error"] = str(error)
    report = worker.call("report", conversation.id)
    outcome.kills, outcome.moments = worker.kills, report.moments
    writes = [call for call, _ in read_log(log)]
    outcome.problems |= problems_of(conversation, outcome, report, writes, model.refusals)
    if outcome.kills != bool(kill):
        outcome.problems["kill"] = f"{outcome.kills} kills, where the plan was {kill}"
    return outcome


def problems_of(conversation, outcome, report, writes, refusals):
    problems = {
        "writes": _difference(writes, conversation.writes),
        "transcript": _difference(report.transcript, conversation.transcript),
        "approvals": _difference(outcome.approved, conversation.writes),
        "prompts": refusals and refusals[0],
        "finish": not report.is_finished and "the thread has work left",
    }
    # What a killed worker had streamed is gone with it.
    if not outcome.kills:
        said = "".join(each.text for each in conversation.messages if each.role == "assistant")
        problems["stream"] = _difference(report.streamed, said)
    return {check: evidence for check, evidence in problems.items() if evidence}


def _difference(found, recorded):
    if found == recorded:
        return None
    pairs = enumerate(zip(found, recorded, strict=False))
    place = next((at for at, (a, b) in pairs if a != b), min(len(found), len(recorded)))
    return f"{len(found)} for {len(recorded)} recorded, first different at {place}"
