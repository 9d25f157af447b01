import pytest

from tests.review.chat import TopicReviewer, glued, links, untangled
from unbraid.review import files
from unbraid.review.catalog import load_reviewer
from unbraid.review.files import review_messages
from unbraid.review.reviewer import Findings, Proposal
from unbraid.schema import UnbraidError


def reviewed(messages, reviewer=None):
    return list(review_messages(messages, reviewer or TopicReviewer()))


def test_a_review_changes_parents_and_the_threads_follow():
    before = glued(9)
    after = reviewed(before)
    assert links(after) == untangled(9)
    assert after[0] == before[0]
    assert {(message.source, message.confidence) for message in after[1:]} == {("review", 0.75)}
    assert before == glued(9)


@pytest.mark.parametrize(
    "fixed",
    [
        {"source": "reply", "reply_to": "3"},
        {"source": "reply", "in_thread": "3"},
        {"source": "correction"},
        {"source": "review"},
        {"deleted": True},
    ],
)
def test_only_a_guess_moves_and_the_rest_travel_with_their_parents(fixed):
    message = reviewed(glued(6, changes={3: {"text": "topic1"}, 4: fixed | {"text": "topic2"}}))[4]
    assert (message.parent_id, message.thread_id, message.source) == ("3", "1", fixed.get("source", "model"))


@pytest.mark.parametrize("start", [{"new_thread": True}, {"kind": "system", "source": "rule"}])
def test_a_declared_start_and_a_system_line_stay_threads_of_their_own(start):
    after = reviewed(glued(4, changes={3: start | {"parent_id": None, "thread_id": "3"}}))
    assert links(after)[3] == (None, "3")


def test_a_native_thread_stays_whole_when_its_head_moves():
    member = {"source": "reply", "in_thread": "1", "parent_id": "0"}
    assert links(reviewed(glued(3, changes={2: member}))) == [(None, "0"), (None, "1"), ("1", "1")]


@pytest.mark.parametrize("parent", ["1", "2", "absent", "0"], ids=["itself", "later", "unknown", "system"])
def test_a_parent_that_cannot_be_one_is_not_taken(parent):
    reviewer = TopicReviewer()
    reviewer.review = lambda _: Findings({"1": Proposal(parent, 1)})
    before = glued(3, changes={0: {"kind": "system"}, 1: {"parent_id": None, "thread_id": "1"}, 2: {"thread_id": "1"}})
    assert reviewed(before, reviewer) == before


def test_alternatives_name_the_threads_that_their_parents_end_up_in():
    kept = {"text": "topic2", "alternatives": [{"parent_id": "1", "thread_id": "0", "probability": 0.1}]}
    assert reviewed(glued(4, changes={3: kept}))[3].alternatives[0].thread_id == "1"


def test_a_long_mix_of_channels_streams_in_order_and_no_seam_shows(monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 101)
    mixed = [message for pair in zip(glued(400, "a"), glued(400, "b", topics=4), strict=True) for message in pair]
    source, reviewer, done = iter(mixed), TopicReviewer(), []
    output = review_messages(source, reviewer, done.append)
    after = [next(output)]
    assert source.__length_hint__() == 800 - 202
    assert reviewer.calls[0][-1] == str(50 + 12)
    after += output
    assert (links(after[::2]), links(after[1::2])) == (untangled(400), untangled(400, 4))
    assert sum(done) == 800


def test_an_unknown_reviewer_is_refused_with_the_choices():
    with pytest.raises(UnbraidError, match="choose hindsight or llm"):
        load_reviewer("oracle")
