import numpy as np
import pytest

from tests.store.doubles import ToyJudge
from tests.threads.chatting import alone, chat, ids
from unbraid.threads.insights import Insights
from unbraid.threads.local import LocalChannel
from unbraid.threads.retrieval import faq, similarity
from unbraid.threads.retrieval.queries import Encoder

ASKED = [
    "How do I reset my password?",
    "The office printer keeps jamming",
    "My laptop won't connect to the wifi",
    "No sound from my headphones",
    "How do I upgrade Postgres to version 16?",
    "What time does the meetup start on Friday?",
    "数据库连不上怎么办",
    "Can I get a refund?",
]


def asked(*more):
    """Every line counts as a question."""
    return Insights(LocalChannel.of(alone(*ASKED, *more), ToyJudge(mark="")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I forgot my login credentials", 0),
        ("как сбросить пароль?", 0),
        ("paper gets stuck whenever I print something", 1),
        ("wireless network keeps dropping on my computer", 2),
        ("audio isn't working on my headset", 3),
        ("无法连接数据库", 6),
    ],
)
async def test_a_question_is_found_in_other_words(text, expected):
    assert (await asked().similar(text, min_score=0)).threads[0].question.text == ASKED[expected]


@pytest.mark.parametrize(
    "text",
    ["What's a good recipe for banana bread?", "Can I get a dog?", "How do I do that?", "can anyone help?", "", "🎉"],
)
async def test_nothing_is_said_where_nothing_is_close(text):
    assert (await asked("can anyone help?").similar(text)).threads == []


REWORDED = [
    "I forgot my password, is there a way to get a new one?",
    "can't remember my password, how can I change it?",
    "where do I go to reset a lost password?",
]


@pytest.mark.parametrize("others", [0, 7])
async def test_in_a_small_room_a_plain_repeat_is_close_and_makes_one_entry(others):
    def room(*more):
        return Insights(LocalChannel.of(alone(*ASKED[: others + 1], *more), ToyJudge(mark="")))

    for text in REWORDED:
        assert [each.question.text for each in (await room().similar(text)).threads] == ASKED[:1]
    assert (await room(*REWORDED).similar("lost my password, what now?")).threads
    assert [entry.count for entry in (await room(*REWORDED).faq()).entries] == [4]


async def test_a_question_that_is_asked_all_the_time_is_still_found():
    insights = asked(*["I need to reset my password"] * 30)
    assert len((await insights.similar("forgot my password, how to change it?", limit=20)).threads) == 20


async def test_a_thread_comes_with_its_answer_and_the_askers_own_is_left_out():
    lines = [
        ("ana", "hi", None),
        ("ana", ASKED[0], 1),
        ("bo", "Use the link under the form.", 2),
        ("cy", ASKED[0], None),
    ]
    insights = Insights.of(chat(*lines))
    (thread,) = (await insights.similar(ASKED[0], exclude="4")).threads
    assert (thread.id, thread.answer.id, round(thread.score, 1)) == ("1", "3", 1)
    assert sorted(ids((await insights.similar(ASKED[0])).threads)) == ["1", "4"]


async def test_among_many_questions_the_faq_still_gathers_each_need_whole(monkeypatch):
    monkeypatch.setattr(faq, "_CELL", 50)
    entries = (await asked(*ASKED * 30).faq()).entries
    assert sorted((entry.title, entry.count) for entry in entries) == sorted((text, 31) for text in ASKED)


async def test_a_query_waits_for_no_other_channels_questions_to_be_encoded(monkeypatch):
    encoded = []

    async def encode(texts):
        encoded.extend(texts)
        return np.full((len(texts), 4), 0.5)

    monkeypatch.setitem(similarity.models(), "toy", similarity.SimilarityModel({"encoded_meaning": 9}, -6, [0] * 4))
    other = [each.model_copy(update={"channel": "other"}) for each in alone(*ASKED[1:])]
    channels = (LocalChannel.of(each, ToyJudge(mark="")) for each in (other, alone(ASKED[0])))
    insights = Insights(*channels, encoder=Encoder("toy", encode))
    await insights.similar("")
    assert len((await insights.similar("xyzzy", channels=["help"])).threads) == 1
    assert encoded == [ASKED[0], "xyzzy"]
