"""The shipped question model, on made-up conversations and on the labelled dev stretches."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.threads.chatting import alone, chat
from unbraid.cli.main import build
from unbraid.models import Engine
from unbraid.schema import UnbraidError
from unbraid.threads.questions.features import NEAR
from unbraid.threads.questions.model import REACH, QuestionModel
from unbraid.training.data.corpora import load
from unbraid.training.evaluation.predict import threaded

ASKED = ("ana", "How do I mount an exFAT drive on Debian? It says unknown filesystem type", None)
ANSWER = ("bo", "You need to install the exfat-fuse package first, then mount it with -t exfat", 1)


@pytest.fixture(scope="module")
def model():
    return QuestionModel.load()


@pytest.mark.parametrize(
    ("later", "outcome", "answers"),
    [
        ([], "ignored", ()),
        ([("ana", "anyone?", 1)], "ignored", ()),
        ([("helpbot", "Thanks for asking! Someone will be with you soon.", 1, {"bot": True})], "ignored", ()),
        ([("bo", "which version are you on?", 1)], "replied", ()),
        ([("bo", "same problem here", 1)], "replied", ()),
        ([("bo", "Sorry, I was away all weekend", 1)], "replied", ()),
        ([ANSWER], "answered", ("2",)),
        ([ANSWER, ("ana", "thanks, that worked!", 2)], "solved", ("2",)),
    ],
)
def test_a_question_gets_the_outcome_that_a_reader_would_give(model, later, outcome, answers):
    (judged,) = model.judge(chat(ASKED, *later))
    assert (judged.id, judged.outcome, judged.answer_ids) == ("1", outcome, answers)
    assert judged.confirmation_id == ("3" if outcome == "solved" else None)


def test_a_line_with_no_word_is_never_shown_as_the_answer(model):
    eager = QuestionModel([each.weights for each in model.networks], model.thresholds._replace(answer=0))
    (judged,) = eager.judge(chat(ASKED, ("bo", "```\n\n```", 1), (*ANSWER[:2], 1)))
    assert judged.answer_ids == ("3",)


def test_an_asker_who_solved_it_is_not_waiting(model):
    (judged,) = model.judge(chat(ASKED, ("ana", "never mind, I figured it out: I had to install exfat-fuse", 1)))
    assert judged.outcome in ("solved", "dropped")


@pytest.mark.parametrize("text", ["good morning everyone", "how are you all?", "thanks, it works now", "lol", "", "👍"])
def test_small_talk_asks_nothing(model, text):
    assert model.judge(alone(text)) == []


@pytest.mark.parametrize(
    "text", ["The office printer keeps jamming", "my build fails with a linker error", "как обновить базу"]
)
def test_a_request_needs_no_question_mark(model, text):
    assert [each.outcome for each in model.judge(alone(text))] == ["ignored"]


def test_a_question_is_found_in_the_middle_of_a_thread(model):
    lunch = chat(("ana", "Lunch is on the company tomorrow.", None), ("bo", "is there a vegetarian option?", 1))
    assert [(each.id, each.outcome) for each in model.judge(lunch)] == [("2", "ignored")]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Hi all! @bo how do I rotate the nginx logs?", "how do I rotate the nginx logs?"),
        ("* how do I undo a rebase (see https://example.org/a)?", "how do I undo a rebase (see example.org)?"),
        ("@property does not work on my dataclass, why?", "@property does not work on my dataclass, why?"),
        ("@angular/core fails to install, how do I fix it?", "@angular/core fails to install, how do I fix it?"),
        (
            "Hello, I hope that you are all having a good day and that this is the right place. How can I export a"
            " Grafana dashboard as a PDF? Any ideas? Thanks in advance.",
            "How can I export a Grafana dashboard as a PDF?",
        ),
    ],
)
def test_a_title_says_the_need_in_the_askers_words(model, text, title):
    assert [each.title for each in model.judge(alone(text))] == [title]


def test_a_thread_is_judged_the_same_from_its_own_neighbourhood(model, shared):
    (channel,) = threaded(Engine.load("default", "cpu"), load(shared / "corpora", "dev", ["modern"])[5:6])
    whole = model.judge(channel)
    assert len(whole) > 10
    for judged in whole:
        members = [each for each in channel if each.thread_id == judged.thread_id]
        at = [each.id for each in members].index(judged.id)
        seqs = {
            each.seq + step for each in members[max(at - REACH, 0) : at + REACH + 1] for step in range(-NEAR, NEAR + 1)
        }
        assert judged in model.judge([each for each in channel if each.seq in seqs])


def test_it_is_as_good_as_its_card_says(shared):
    arguments = ["evaluate", "--corpus", "requests", "--model", "default", "--data", str(shared / "corpora"), "--json"]
    scores = json.loads(CliRunner().invoke(build(arguments), arguments, catch_exceptions=False).stdout)["corpora"][
        "all"
    ]
    assert scores["request"]["f1"] > 77 and scores["ignored"]["f1"] > 64 and scores["solved"]["f1"] > 55
    assert scores["answer"]["precision"] > 72 and scores["answer"]["recall"] > 52


def test_it_loads_no_torch():
    code = "import sys; from unbraid.threads.questions.model import QuestionModel as Q; Q.load()"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_damaged_question_model_is_named(tmp_path):
    for name in ("config.json", "model.safetensors", "questions.safetensors"):
        (tmp_path / name).write_text("nonsense")
    with pytest.raises(UnbraidError, match=r"questions\.safetensors is not a question model"):
        QuestionModel.load(tmp_path)
