import json
from pathlib import Path

import numpy as np
import pytest

from tests.threads.chatting import chat
from tests.training.command import train
from unbraid.models import Engine
from unbraid.threads.questions.features import Stretch
from unbraid.threads.questions.judgement import Judgement
from unbraid.threads.questions.model import QuestionModel
from unbraid.threads.questions.titles import sentences_of
from unbraid.training.data.logs import Log
from unbraid.training.evaluation.predict import threaded
from unbraid.training.questions.fitting import TorchNetwork, example
from unbraid.training.questions.labels import Request, RequestLog, good_titles, load_requests
from unbraid.training.questions.scores import score

TALK = chat(("ana", "how do I sort a list?", None), ("bo", "use sorted()", 1), ("cy", "hi", None), ("ana", "thanks", 2))


def test_torch_trains_the_network_that_numpy_runs():
    served, stretch, given = (
        QuestionModel.load().networks[0],
        Stretch(TALK),
        example(TALK, [Request([0], "solved", [1])], 0, {}),
    )
    trained, asked = TorchNetwork(served.weights, 0), np.array([0])

    def run(network, words, facts, neighbours, followers):
        alone, _ = network.read(words, facts)
        states, lines = network.find(alone, *neighbours)
        return lines, *network.follow(alone, states, *followers)

    ours = run(served, stretch.words, stretch.facts, stretch.neighbours, (asked, *stretch.followers(asked)))
    for one, other in zip(ours, run(trained, *given[:4]), strict=True):
        np.testing.assert_allclose(one, other.detach().numpy(), atol=1e-4)


def test_a_request_is_matched_once_by_its_author_within_two_lines():
    messages = chat(*[("ana" if line != 6 else "bo", "", None) for line in range(50)])
    requests = [Request([5], "solved", [9]), Request([12], "ignored", []), Request([45], "ignored", [])]
    judged = [
        Judgement("6", "", "solved", "", answer_ids=("9",)),
        Judgement("7", "", "solved", "", answer_ids=("9",)),
        Judgement("5", "", "answered", "", answer_ids=("9",)),
        Judgement("15", "", "ignored", ""),
    ]
    scores = score([RequestLog(Log("", "", messages, {}, {}, []), requests, 0)], [judged])
    assert scores == {
        "request": (2, 4, 1),
        "ignored": (1, 1, 0),
        "waiting": (1, 1, 0),
        "solved": (1, 2, 1),
        "answer": (1, 3, 1),
    }


@pytest.mark.parametrize(
    ("corpus", "requests"), [("modern-more", 1377), ("modern-requests", 3085), ("made-up", 1643), ("new-domains", 28)]
)
def test_the_shipped_labels_fit_their_logs(shared, corpus, requests):
    logs = load_requests(shared / "corpora", "train", corpus)
    authors = [{each.log.messages[line].author for line in own.lines} for each in logs for own in each.requests]
    assert len(authors) == requests and set(map(len, authors)) == {1}


def test_the_labelled_titles_still_fit_the_sentences():
    """They are found by a digest, so a change to how a text is cut into sentences would lose them."""
    rooms = load_requests(Path(), "train", "made-up")
    stored = threaded(Engine.load("default", "cpu"), [room.log for room in rooms])
    asked = (
        [own[line] for line in sorted(each.lines)]
        for room, own in zip(rooms, stored, strict=True)
        for each in room.requests
    )
    assert sum(bool(good_titles(sentences_of(lines))) for lines in asked) == 356


def test_the_recipe_makes_a_checkpoint_that_can_be_served(shared, tmp_path):
    settings = ['corpora=["discord"]', "logs=2", "members=1", "fitting.epochs=2"]
    changes = [word for each in settings for word in ("--set", f"questions.{each}")]
    train("questions", "--data", shared / "corpora", "-o", tmp_path, *changes)
    assert QuestionModel.load(tmp_path).name != QuestionModel.load().name
    assert Engine.load(tmp_path, "cpu").label == Engine.load("default", "cpu").label
    assert "model-labelled" in (tmp_path / "QUESTIONS.md").read_text()


def test_marks_alone_teach_the_question_model(tmp_path):
    """Here a poll is no request."""
    foods = ["pizza", "sushi", "tacos", "curry", "noodles", "burgers", "salad"]
    rows = [
        {
            "channel": "c",
            "seq": n + 1,
            "id": f"m{n}",
            "thread_id": f"m{n}",
            "parent_id": None,
            "status": "assigned",
            "source": "model",
        }
        | {"author": f"user{n % 11}", "timestamp": 1_700_000_000 + 4000 * n}
        | (
            {"text": "good morning"}
            if n % 3
            else {"text": f"Poll: does anyone want {foods[n % 7]}?", "marks": [{"question": False}]}
        )
        for n in range(1500)
    ]
    (tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train("--from", "default", "--data", tmp_path / "chat.jsonl", "-o", tmp_path / "out")
    poll, question = (
        chat(("zoe", text, None)) for text in ("Poll: does anyone want ramen?", "How do I undo a git rebase?")
    )
    old, new = QuestionModel.load(), QuestionModel.load(tmp_path / "out")
    assert (len(old.judge(poll)), len(new.judge(poll)), len(new.judge(question))) == (1, 0, 1)
