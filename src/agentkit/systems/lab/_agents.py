"""The planner, the searchers, the writer and the critic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from langgraph.types import Command

from agentkit import Branch, BudgetExceededError
from agentkit.search.text import clip
from agentkit.systems._inquiry import ends
from agentkit.systems._inquiry.step import Caveats, Step
from agentkit.systems._inquiry.toolkit import RESULTS, Toolkit
from agentkit.systems.authoring import (
    Claim,
    Document,
    Draft,
    check_draft,
    claims_in,
    counted,
    merge_documents,
)
from agentkit.systems.lab.state import LabBrief, LabState

_FEWEST_SUBTASKS, _MOST_SUBTASKS = 2, 3
_PASS_MARK = 3
_CLAIMS_IN_A_BRIEF = 12
_CHARS_A_CLAIM = 1000
_CHARS_A_NOTE = 300


@dataclass(frozen=True)
class Agents:
    tools: Toolkit

    def plan(self, state: LabState) -> dict[str, Any]:
        step = Step(self.tools, state, "planner")
        plan = step.do(
            lambda author: author.split(step.assignment, _FEWEST_SUBTASKS, _MOST_SUBTASKS)
        )
        for subtask in plan:
            step.say(f"Subtask: {subtask}")
        return step.done(plan=plan)

    def search(self, brief: LabBrief) -> dict[str, Any]:
        """One subtask's findings. A searcher knows its brief and nothing else."""
        caveats = Caveats()
        assignment = self.tools.assignment(str(brief.context)).narrowed_to(brief.objective)
        documents = self.tools.find(assignment.question, RESULTS, caveats.survive)
        try:
            draft = self.tools.do(lambda a: a.answer(assignment, documents, 1), caveats.survive)
        except BudgetExceededError:
            draft = self.tools.quoter.answer(assignment, documents)  # The search was paid for.
        findings = claims_in(check_draft(assignment, draft, documents)[0])
        return {"findings": findings, "documents": documents, "caveats": caveats}

    def gather(self, state: LabState) -> dict[str, Any]:
        """The join: hand each searcher's findings, or its gap, to the writer."""
        step, handoffs = Step(self.tools, state, "searchers"), []
        for number, branch in enumerate(state["branches"], 1):
            sender, result = f"searcher {number}", branch["result"] or {}
            findings = result.get("findings", [])
            step.caveats += result.get("caveats", ())
            if branch["status"] == "gap":
                step.gaps.append(
                    self.tools.say(
                        "subtask_failed", subtask=branch["objective"], error=branch["error"]
                    )
                )
            step.say(branch["error"] or f"{counted(len(findings), 'finding')}.", sender=sender)
            brief = LabBrief(
                sender=sender,
                receiver="writer",
                objective=branch["objective"],
                context={"findings": _briefly(findings), "gap": branch["error"]},
            )
            handoffs.append(brief.record())
        done = [branch for branch in state["branches"] if branch["status"] == "done"]
        queries = [branch["objective"] for branch in done]
        return step.done(documents=_documents_of(done), queries=queries, handoffs=handoffs)

    def write(self, state: LabState) -> Command[Literal["critic", "review", "finish"]]:
        step = Step(self.tools, state, "writer")
        done = [each for each in _planned(state) if each["status"] == "done"]
        documents = _documents_of(done)
        researched = {branch["objective"] for branch in state["branches"]}
        missing = [
            self.tools.say("not_researched", subtask=each)
            for each in state["plan"]
            if each not in researched
        ]
        written = step.checked(self._draft(step, state, done), documents, missing=missing)
        if not written["draft"]:
            step.say("Keeping the earlier draft." if state["draft"] else "Found no evidence.")
            return step.go("review", phase="review") if state["draft"] else step.go("finish")
        step.say(f"Wrote a brief of {counted(len(claims_in(written['draft'])), 'statement')}.")
        receiver = "review" if state["critique"] else "critic"
        context: dict[str, Any] = {"question": state["query"], "plan": state["plan"]}
        brief = LabBrief(
            sender="writer",
            receiver=receiver,
            objective="Judge the draft.",
            context={**context, "draft": _briefly(claims_in(written["draft"]))},
        )
        phase = "review" if state["critique"] else "working"
        return step.go(receiver, **written, phase=phase, handoffs=[brief.record()])

    def criticise(self, state: LabState) -> Command[Literal["writer", "review"]]:
        """Runs once, on the first draft, so it can ask for one revision at most."""
        step, brief = Step(self.tools, state, "critic"), LabBrief.received(state)
        assert brief is not None
        given: Any = brief.context
        assignment, draft = self.tools.assignment(given["question"]), Draft(findings=given["draft"])
        critique = step.do(lambda author: author.critique(assignment, given["plan"], draft))
        is_weak = min(critique["scores"].values()) < _PASS_MARK and bool(critique["feedback"])
        scores = ", ".join(f"{point} {score}/5" for point, score in critique["scores"].items())
        step.say(f"{scores}. {critique['feedback'] if is_weak else 'Passed.'}")
        verdict = LabBrief(
            sender="critic",
            receiver="writer" if is_weak else "review",
            objective=critique["feedback"] if is_weak else "Approve, revise or reject the draft.",
            context={"scores": {**critique["scores"]}},
        )
        phase = "working" if is_weak else "review"
        return step.go(
            verdict.receiver, critique=critique, phase=phase, handoffs=[verdict.record()]
        )

    def partial(self, state: LabState) -> dict[str, Any]:
        steps = {
            "searches_undone": state["plan"],
            "answer_undone": state["draft"],
            "check_undone": state["critique"],
            "revision_undone": not state["critique"],
        }
        return ends.cut_short(self.tools, state, [task for task, done in steps.items() if not done])

    def _draft(self, step: Step, state: LabState, done: Sequence[Branch]) -> Draft:
        findings = {each["objective"]: each["result"]["findings"] for each in done}
        notes = [f"Plan: {' | '.join(state['plan'])}"]
        notes += [
            f"A searcher found: {f[0]['text'][:_CHARS_A_NOTE]}" for f in findings.values() if f
        ]
        assignment = replace(step.assignment, notes=notes)
        documents = _documents_of(done)
        if state["critique"] and state["assessment"] and not state["feedback"]:
            notes.append(f"A critic asks: {state['critique']['feedback']}")
            missing = state["assessment"]["missing"]
            assignment = replace(assignment, draft=state["draft"], missing=missing)
        elif not state["feedback"]:
            # Only a revision may need the sources that the searchers passed over.
            cited = _cited([claim for claims in findings.values() for claim in claims])
            documents = [each for each in documents if each["id"] in cited] or documents
        draft = step.do(lambda author: author.answer(assignment, documents))
        if all(claim["quoted"] for claim in claims_in(draft)):
            for lead, *_ in filter(None, findings.values()):
                if not _cited([lead]) & _cited(claims_in(draft)):
                    section: Literal["summary", "findings"] = (
                        "findings" if draft.get("summary") else "summary"
                    )
                    draft[section] = [*draft.get(section, ()), lead]
        return draft


def assign(state: LabState) -> list[LabBrief]:
    return [
        LabBrief(
            sender="planner",
            receiver="searchers",
            objective=subtask,
            context=state["query"],
            expected_output="Findings, each with its source.",
        )
        for subtask in state["plan"]
    ]


def _planned(state: LabState) -> list[Branch]:
    return [
        each for task in state["plan"] for each in state["branches"] if each["objective"] == task
    ]


def _documents_of(branches: Sequence[Branch]) -> list[Document]:
    return merge_documents([], [d for branch in branches for d in branch["result"]["documents"]])


def _cited(claims: Sequence[Claim]) -> set[str]:
    return {key for claim in claims for key in claim["documents"]}


def _briefly(claims: Sequence[Claim]) -> Any:
    return [
        {**claim, "text": clip(claim["text"], _CHARS_A_CLAIM)}
        for claim in claims[:_CLAIMS_IN_A_BRIEF]
    ]
