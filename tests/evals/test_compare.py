import csv
import json
import os
import signal
from pathlib import Path

import pytest

from agentkit import (
    AgentKitError,
    ConfigurationError,
    Corpus,
    InputError,
    Source,
    build_baseline_system,
    build_lab_system,
    compare,
    load_questions,
)
from agentkit.evals import SAMPLE_CORPUS, Answer, Question, Statement
from agentkit.testing import ScriptedModel
from tests.support.worker import append, exit_code, lines, process
from tests.systems.shelf import Fixed, answer, critique, said

QUESTIONS = [
    Question(id=f"q{n}", question=f"Where is tower {n}?", answer="Turin", supporting=["atlas"])
    for n in range(6)
]
ATLAS = Source(id="atlas", title="Towers", text="The tower is in Turin.")


def citing(text):
    return lambda question: Answer(
        statements=[Statement(text=text, sources=["atlas"])], sources=[ATLAS]
    )


RIGHT, WRONG = citing(ATLAS.text), citing("The tower is in Leeds.")


def sheet(folder):
    with Path(folder, "spot-check.csv").open(encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)]


@pytest.mark.parametrize(
    ("system", "score"),
    [
        (RIGHT, 100),
        (WRONG, 30),
        (lambda question: "Turin.", 50),
        (lambda question: "Turing built it.", 0),
        (lambda question: "", 0),
        (citing(" ".join([ATLAS.text] * 96)), 25),
    ],
)
def test_the_rubric_wants_the_answer_its_sources_and_brevity(system, score):
    means = compare({"a": system, "b": RIGHT}, QUESTIONS[:1]).measures["score"].means
    assert means == {"a": pytest.approx(score), "b": 100}


def test_a_winner_is_named_only_outside_the_noise():
    def right_on(*numbers):
        return lambda question: (RIGHT if int(question[-2]) in numbers else WRONG)(question)

    clear = compare({"a": WRONG, "b": RIGHT}, QUESTIONS)
    noisy = compare({"a": right_on(0, 1, 2), "b": right_on(3, 4)}, QUESTIONS)
    few = compare({"a": WRONG, "b": RIGHT}, QUESTIONS[:4])
    assert (clear.winner, noisy.winner, few.winner) == ("b", None, None)
    low, high = noisy.measures["score"].interval
    assert low < 0 < noisy.measures["score"].difference < high
    assert "within the noise" in noisy.markdown()
    assert "too few" in few.markdown()


def test_the_judge_is_blind_and_asked_in_both_orders():
    def fair(prompt):
        return {"better": "A" if f"Answer A: {ATLAS.text}" in prompt[-1].text else "B"}

    with ScriptedModel([fair] * 12, tokens=(50, 5)) as judge:
        result = compare({"alpha": WRONG, "omega": RIGHT}, QUESTIONS, judge=judge)
    judging = result.judging
    assert not any(name in str(judge.prompts) for name in result.systems)
    assert len({verdict.order for verdict in result.verdicts.values()}) == 2
    assert judging.wins == {"alpha": 0, "omega": 6, "tie": 0}
    assert (str(judging.self_agreement), str(judging.gold_agreement)) == ("6 of 6", "12 of 12")
    assert (judging.usage.total_tokens, result.measures["tokens"].means["omega"]) == (660, 0)


def test_a_judge_that_goes_by_position_is_found_out():
    judge = ScriptedModel([{"better": "A"}] * 12)
    judging = compare({"a": WRONG, "b": RIGHT}, QUESTIONS, judge=judge).judging
    assert (judging.wins["tie"], judging.self_agreement.part) == (6, 0)
    assert str(judging.first_place) == "12 of 12"


def test_every_call_of_a_graph_counts_and_another_models_price_is_labelled():
    corpus = Corpus(SAMPLE_CORPUS)
    found = answer(said("Maren Holt was born in Skarvik.", 1))
    plan = {"subtasks": ["Who designed Tessel Light?", "Where was Maren Holt born?"]}
    team = ScriptedModel(["not JSON", plan, found, found, found, critique()], tokens=(1000, 100))
    lab, single = build_lab_system(model=team, search=corpus), build_baseline_system(search=corpus)
    result = compare(
        {"lab": lab, "single": single}, load_questions()[:1], price_as="openai:gpt-4o-mini"
    )
    team.assert_done()
    assert result.measures["tokens"].means == {"lab": 6600, "single": 0}
    assert result.measures["cost"].means["lab"] == pytest.approx(6 * 0.00021)
    assert "at the price of openai:gpt-4o-mini" in result.markdown()


def test_unreported_tokens_are_unknown_not_zero():
    model = ScriptedModel(["Turin"] * 6)
    result = compare({"a": lambda question: model.invoke(question).text, "b": RIGHT}, QUESTIONS)
    assert ("tokens" in result.measures, result.measures["calls"].means["a"]) == (False, 1)
    assert "Not known for every call: tokens, cost." in result.markdown()


def test_the_files_hold_text_as_text_and_keep_a_persons_marks():
    systems = {"a|b": lambda question: "=HYPERLINK(1)", "c": RIGHT}
    result = compare(systems, QUESTIONS, out="out")
    assert json.loads(Path("out/comparison.json").read_text()) == result.model_dump(mode="json")
    assert "| a\\|b |" in Path("out/comparison.md").read_text()
    assert "Quality against cost" in Path("out/quality-cost.svg").read_text()
    assert sheet("out")[0]["answer_a"] == "'=HYPERLINK(1)"

    path = Path("out/spot-check.csv")
    path.write_bytes(path.read_bytes().replace(b"Turin.,,", b"Turin.,B,", 1))
    compare(systems, QUESTIONS, out="out")
    assert [row["your_choice"] for row in sheet("out")] == ["B", *[""] * 5]


def compare_until(folder, fatal):
    def noted(question):
        if question == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        append(folder / "asked", question[-2])
        return "Turin"

    return compare({"a": noted, "b": WRONG}, QUESTIONS, out=folder / "out")


def test_after_a_kill_it_goes_on_where_it_was(tmp_path):
    with process(compare_until, tmp_path, QUESTIONS[3].question) as child:
        assert exit_code(child) == -signal.SIGKILL
    with (tmp_path / "out/progress.jsonl").open("a") as journal:
        journal.write('\n{"key": "cut sho')
    assert len(compare_until(tmp_path, None).results) == 6
    assert lines(tmp_path / "asked") == [*"012345"]


def test_a_folder_is_not_continued_under_another_setup():
    compare({"a": RIGHT, "b": WRONG}, QUESTIONS[:1], out="out", setup="small model")
    with pytest.raises(InputError, match="another setup"):
        compare({"a": RIGHT, "b": WRONG}, QUESTIONS[:1], out="out", setup="large model")


def test_a_broken_system_stops_it_and_its_questions_are_asked_again():
    def broken(question):
        raise ConnectionError("down")

    with pytest.raises(AgentKitError, match="3 questions in a row"):
        compare({"a": broken, "b": RIGHT}, QUESTIONS, out="out")
    mended = compare({"a": RIGHT, "b": RIGHT}, QUESTIONS, out="out")
    assert mended.measures["failed"].means == {"a": 0, "b": 0}


@pytest.mark.parametrize("systems", [{"a": RIGHT}, {"a": RIGHT, "b": 3}, {"a": RIGHT, "b": len}])
def test_what_is_no_pair_of_systems_is_refused(systems):
    with pytest.raises(ConfigurationError):
        compare(systems, QUESTIONS)


def test_questions_are_read_as_a_spreadsheet_saves_them():
    rows = "My questions\r\n\r\nQuestion;Answer;Sources\r\nWhere is the café?;Turin;a|b\r\n;;\r\n"
    Path("q.csv").write_text(rows, encoding="utf-8-sig", newline="")
    assert load_questions("q.csv") == [
        Question(id="q1", question="Where is the café?", answer="Turin", supporting=["a", "b"])
    ]


def test_the_samples_gold_answers_stand_in_their_gold_sources():
    passages = {row["id"]: row["text"] for row in map(json.loads, lines_of(SAMPLE_CORPUS))}
    questions = load_questions()
    assert len(questions) == 10
    for question in questions:
        text = " ".join(passages[key] for key in question.supporting)
        assert question.answer in ("yes", "no") or question.answer in text


def lines_of(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_the_models_own_answer_is_marked_apart_from_the_quotations_that_code_adds():
    def system(text):
        model = ScriptedModel([{"answered": True, "search": ""}, answer(said(text, 1))])
        return build_baseline_system(model=model, search=Fixed("The old tower stands in Turin."))

    systems = {"right": system("It is in Turin."), "vague": system("The tower is old.")}
    result = compare(systems, [Question(id="q", question="Where is the tower?", answer="Turin")])
    assert result.measures["gold_answer"].means == {"right": 1, "vague": 1}
    assert "| The model's own answer holds it, % | 100 | 0 |" in result.markdown()
