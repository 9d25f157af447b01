"""Questions in the store, with a scripted model: see `ToyJudge`."""

import asyncio

import pytest

from tests.store.chat import CHANNEL, check_threads, conversation, eventually, everything_in, line, open_chat, take
from tests.store.doubles import ToyJudge
from unbraid.schema import MarkChange, NoQuestion
from unbraid.service.store import judging
from unbraid.service.store.errors import ConflictError, InvalidError, UnavailableError
from unbraid.service.store.importing import ImportStore
from unbraid.threads.digest import make_digest
from unbraid.threads.local import LocalChannel
from unbraid.threads.questions.features import NEAR
from unbraid.threads.questions.model import REACH

ASKED = line("ana", "how do I mount a disk?", "q")
ANSWER = line("bo", "try udisks:", "a", reply_to="q")


@pytest.fixture
def deployment(single):
    single.flush()
    return single


@pytest.fixture
async def chat(deployment):
    async with open_chat(deployment.url) as chat:
        yield chat


async def outcomes(chat):
    return {each.id: each.outcome for each in await chat.questions()}


async def mark(chat, message_id, **fields):
    return await chat.store.mark(CHANNEL, message_id, MarkChange(**fields))


async def test_a_read_after_a_post_has_the_answer_its_lines_and_the_confirmation(chat):
    await chat.post(ASKED, line("ana", "... on Linux", "more"))
    assert await outcomes(chat) == {"q": "ignored"}
    await chat.post(ANSWER, line("bo", "udisksctl mount", "code"), line("ana", "thanks", "ty"), line("bo", "sure"))
    (question,) = await chat.questions()
    assert (question.outcome, question.answer_ids, question.confirmation.id) == ("solved", ["a"], "ty")
    assert (question.full_text, question.answer_text) == (f"{ASKED.text}\n... on Linux", "try udisks:\nudisksctl mount")
    assert [(each["answered"], each["answer_id"]) for each in await chat.threads()] == [(True, "a")]


async def test_every_feed_tells_of_marks_and_one_that_asks_of_judgements_too(chat):
    async with chat.store.feed(CHANNEL) as plain, chat.store.feed(CHANNEL, questions=True) as asking:
        await chat.post(ASKED)
        _, _, judged = await take(asking, 3)
        assert (judged["type"], judged["question"]["outcome"], judged["thread"]["question"]) == (
            "question",
            "ignored",
            True,
        )
        (*before, marked), _ = await asyncio.gather(take(plain, 3), mark(chat, "q", outcome="solved"))
        assert [each["type"] for each in before] == ["hello", "message"]
        assert (marked["question"]["outcome"], marked["thread"]["answered"]) == ("solved", True)
        await mark(chat, "q", outcome=None)
        assert (await take(plain, 1))[0]["question"] is None


async def test_a_person_overrules_a_review_and_that_the_model_until_marks_are_taken_back(chat):
    await chat.post(ASKED, line("bo", "udisks", "a", reply_to="q"))
    reviewed = await mark(chat, "q", answer_ids=["a"], source="review")
    assert (reviewed.outcome, reviewed.judged_by) == ("answered", "review")
    named = await mark(chat, "q", title="Mounting")
    assert (named.outcome, named.answer_ids, named.judged_by) == ("answered", ["a"], "correction")
    assert (await chat.thread("q"))["title"] == "Mounting"
    with pytest.raises(ConflictError):
        await mark(chat, "q", outcome="ignored", source="review")
    with pytest.raises(InvalidError):
        await mark(chat, "q", answer_ids=["nothing"])
    assert isinstance(await mark(chat, "q", outcome=None), NoQuestion)
    assert (await chat.thread("q"))["answer_id"] is None
    assert (await chat.store.unmark(CHANNEL, "q")).judged_by == "review"
    assert (await chat.store.unmark(CHANNEL, "q", "review")).outcome == "replied"


async def test_any_message_can_be_made_a_question_and_a_reopened_one_waits_for_a_new_reply(chat):
    await chat.post(ASKED, ANSWER, line("cy", "my screen is black", "plain"))
    await mark(chat, "plain", question=True)
    await mark(chat, "q", reopen=True)
    assert await outcomes(chat) == {"q": "ignored", "plain": "ignored"}
    await chat.post(line("di", "reboot", reply_to="plain"), line("di", "or fstab", reply_to="q"))
    assert await outcomes(chat) == {"q": "replied", "plain": "replied"}


async def test_resolving_covers_the_questions_so_far_and_a_new_one_is_listed(chat):
    await chat.post(ASKED)
    await mark(chat, "q", reopen=True)
    await chat.store.update_thread(CHANNEL, "q", resolved=True)
    assert await chat.threads(unanswered=True) == []
    await chat.say("cy", "and on Windows?", "later", reply_to="q")
    assert await outcomes(chat) == {"q": "solved", "later": "ignored"}
    assert [each["resolved"] for each in await chat.threads(unanswered=True)] == [False]


async def test_marks_outlive_a_move_an_import_of_older_history_and_a_new_model(chat):
    await chat.post(line("cy", "hello!", "0"), ASKED, line("di", "is it me?", "no"), line("ed", "and you?", "left"))
    await mark(chat, "q", outcome="solved")
    await mark(chat, "no", outcome=None)
    await chat.store.correct(CHANNEL, "q", "0")
    await chat.questions()
    assert await ImportStore(chat.store.database).insert(CHANNEL, [(line("al", "first", "old", timestamp=1), "0")])
    assert await outcomes(chat) == {"q": "solved", "left": "ignored"}
    chat.stop_workers()
    chat.start_worker(judge=ToyJudge("newer", mark="!"))

    async def judged_anew():
        return await outcomes(chat) == {"0": "replied", "q": "solved"}

    await eventually(judged_anew)


async def test_no_title_keeps_erased_words_and_a_far_answer_that_is_erased_is_no_answer(chat, deployment):
    await chat.post(ASKED, line("ana", "... SECRET", "more"), *(line("cy", "chatter") for _ in range(3 * NEAR)))
    await chat.say("bo", "udisks", "far")
    await mark(chat, "q", answer_ids=["far"])
    assert "SECRET" in (await chat.thread("q"))["title"]
    await chat.store.delete_message(CHANNEL, "more")
    assert b"SECRET" not in everything_in(deployment)
    await mark(chat, "far", title="what REVIEWED says", source="review")
    await chat.store.delete_message(CHANNEL, "far")
    assert b"REVIEWED" not in everything_in(deployment)
    assert [(each.outcome, each.answer_ids) for each in await chat.questions()] == [("ignored", [])]


async def test_judging_a_post_reads_no_more_in_a_long_thread(chat, deployment):
    chat.stop_workers()
    chat.start_worker(judge=(judge := ToyJudge()))
    texts = ("why?", "try this", "thanks", "so")
    await chat.post(*(line(f"user{n % 2}", texts[n % 4], in_thread="long") for n in range(1200)))
    await chat.questions()
    judge.judged = 0
    await chat.say("ana", "how?", in_thread="long")
    await chat.threads()
    assert 0 < judge.judged <= 2 * (REACH + NEAR) + 1
    await check_threads(chat, deployment)


async def test_in_steps_of_any_size_the_service_says_what_a_file_says(chat, deployment, monkeypatch):
    monkeypatch.setattr(judging, "_NEW_A_STEP", 17)
    monkeypatch.setattr("unbraid.threads.local._STRETCH", 23)
    await chat.post(*conversation(300))
    file = LocalChannel.of(await check_threads(chat, deployment), ToyJudge())
    assert await make_digest([await chat.store.questions.of(CHANNEL)]) == await make_digest([file])


async def test_what_a_worker_left_unjudged_is_not_passed_over_and_the_next_judges_it(chat, monkeypatch):
    chat.stop_workers()
    with monkeypatch.context() as patch:
        patch.setattr(judging, "_TICK_SECONDS", 3600)
        chat.start_worker()
        await chat.post(ASKED)
        chat.stop_workers()
    with pytest.raises(UnavailableError, match="no worker has got through"):
        await chat.store.questions.of(CHANNEL, wait=0)
    async with chat.store.feed(CHANNEL, questions=True) as frames:
        chat.start_worker()
        assert [each["type"] for each in await take(frames, 2)] == ["hello", "question"]


async def test_a_model_that_fails_stops_no_channel_and_loses_no_mark(chat, caplog):
    chat.stop_workers()
    chat.start_worker(judge=ToyJudge(mark=None))
    await chat.post(ASKED, ANSWER)
    assert (await mark(chat, "q", answer_ids=["a"])).outcome == "answered"
    assert "failed with TypeError" in caplog.text
