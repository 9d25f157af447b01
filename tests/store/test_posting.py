import asyncio
import json
from datetime import UTC, datetime

import pytest

from tests.store.chat import CHANNEL, calm_run, conversation, line, links, open_chat, parse
from unbraid.service.store.errors import ConflictError, NotFoundError, QueueFullError


async def test_a_post_is_answered_with_its_parent_and_thread(chat):
    question = await chat.say("ana", "wifi died")
    answer = await chat.say("bo", "ana: reboot")
    assert (question.seq, question.parent_id, question.thread_id) == (1, None, question.id)
    assert (answer.seq, answer.parent_id, answer.thread_id, answer.status) == (2, question.id, question.id, "assigned")
    assert abs((datetime.now(UTC) - answer.timestamp).total_seconds()) < 300


async def test_whatever_is_posted_comes_back_unchanged(chat):
    fields = {
        "text": 'nul \0 "quotes" \\ \n 🧵 ÿ',
        "id": "a b/{c}\0ÿ",
        "author_id": "U1",
        "mentions": ["x"],
        "url": "https://example.org/1",
        "metadata": {"empty": [], "none": None, "big": 2**80, "nested": {"deleted": True}},
    }
    await chat.say("Ana María", **fields)
    stored = json.loads((await chat.store.message(CHANNEL, fields["id"])).json)
    assert {name: stored[name] for name in fields} == fields
    assert stored["deleted"] is False


async def test_no_two_channel_names_share_state(chat):
    names = ["a", "A", "{a}", "a}", "}{", "a:meta", "meta:a", "a\0", "a b", " ", "ÿ", "🧵" * 256]
    for name in names:
        assert (await chat.say("ana", name, "1", channel=name)).seq == 1
    assert [[message.text for message in await chat.messages(name)] for name in names] == [[name] for name in names]


async def test_a_retried_post_is_stored_once(chat):
    posts = await asyncio.gather(*(chat.store.post(CHANNEL, [line("ana", "hello", "1")]) for _ in range(8)))
    assert sum(stored.created for (stored,) in posts) == 1
    assert {stored.json for (stored,) in posts} == {(await chat.store.message(CHANNEL, "1")).json}
    assert len(await chat.messages()) == 1


async def test_a_retry_is_known_by_author_id_across_a_rename(chat):
    first = await chat.say("ana", "hello", "1", author_id="U1")
    assert await chat.say("anna", "hello", "1", author_id="U1") == first
    with pytest.raises(ConflictError):
        await chat.say("ana", "hello", "1", author_id="U2")


@pytest.mark.parametrize("clash", [line("bo", "hello", "1"), line("ana", "bye", "1"), line("ana", "other", "2")])
async def test_a_conflict_refuses_the_whole_batch_and_names_its_place(chat, clash):
    await chat.say("ana", "hello", "1")
    with pytest.raises(ConflictError) as refusal:
        await chat.post(line("ana", "new", "2"), line("ana", "newer", "3"), clash)
    assert refusal.value.index == 2
    assert [message.id for message in await chat.messages()] == ["1"]


async def test_a_backfill_can_be_rerun_over_conflicts(chat):
    await chat.say("ana", "hello", "1")
    batch = [line("ana", "changed", "1"), line("bo", "new", "2"), line("bo", "again", "2")]
    stored = await chat.store.post(CHANNEL, batch, skip_conflicts=True)
    assert [(parse(each).text, each.created) for each in stored] == [("hello", False), ("new", True), ("new", False)]


async def test_a_message_waits_for_a_worker_and_is_not_lost(idle_chat):
    (stored,) = await idle_chat.store.post(CHANNEL, [line("ana", "anyone?", "1")], wait=0.05)
    assert stored.pending
    assert "thread_id" not in json.loads(stored.json)
    assert (await idle_chat.store.health()).backlog == 1
    waiting = asyncio.create_task(idle_chat.get("1"))
    idle_chat.start_worker()
    assert (await waiting).thread_id == "1"
    assert (await idle_chat.store.health()).backlog == 0


async def test_a_full_queue_refuses_new_messages_and_no_others(url):
    async with open_chat(url, worker=False, max_waiting=3) as chat:
        await chat.post(*conversation(2), wait=0)
        with pytest.raises(QueueFullError):
            await chat.post(*conversation(4), wait=0)
        assert len(await chat.post(*conversation(3), wait=0)) == 3
        assert len(await chat.post(*conversation(3), channel="other", wait=0)) == 3
        chat.start_worker()
        await chat.get("2")
        assert (await chat.say("ana", "room again")).seq == 4


async def test_parents_are_the_same_however_a_log_is_posted(chat):
    log = conversation(120)

    async def post_in(size):
        for start in range(0, len(log), size):
            await chat.post(*log[start : start + size], channel=f"by {size}")
        return links(await chat.messages(f"by {size}"))

    assert await asyncio.gather(*map(post_in, (1, 7, 120))) == [calm_run(log)] * 3


async def test_a_native_reply_joins_its_thread_however_old_its_target(chat):
    await chat.post(line("ana", "root", "root"), line("bo", "ana: so", "reply"), *conversation(200))
    late = await chat.say("cy", "days later", reply_to="reply")
    assert (late.parent_id, late.thread_id, late.source) == ("reply", "root", "reply")
    assert (await chat.say("di", "within", in_thread="root")).thread_id == "root"


async def test_a_native_thread_holds_together_without_its_root_and_takes_it_in_late(chat):
    await chat.say("ana", "first", "1", in_thread="root")
    chat.stop_workers()
    chat.start_worker()
    assert (await chat.say("bo", "second", in_thread="root")).thread_id == "1"
    assert (await chat.say("cy", "the root", "root")).thread_id == "1"


async def test_a_reply_to_a_later_message_of_the_same_batch_is_a_warning(chat):
    early, _ = await chat.post(line("ana", "early", "1", reply_to="2"), line("bo", "late", "2"))
    assert (early.parent_id, [warning.code for warning in early.warnings]) == (None, ["unknown_reply_to"])


async def test_a_post_whose_channel_is_deleted_while_it_waits_is_told_so(idle_chat):
    await idle_chat.store.database.check()
    async with idle_chat.store.feed_many():
        posting = asyncio.create_task(idle_chat.say("ana", "hello"))
        await idle_chat.health_where(lambda health: health.backlog)
        await idle_chat.store.delete_channel(CHANNEL)
        with pytest.raises(NotFoundError, match="deleted"):
            await posting
