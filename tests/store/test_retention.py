import json

import pytest

from tests.store.chat import (
    CHANNEL,
    check_threads,
    commands_run,
    conversation,
    eventually,
    everything_in,
    implied_threads,
    line,
    open_chat,
    replay,
    take,
)
from unbraid.schema import Thread
from unbraid.service.store import retention


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(retention, "GRACE_MS", 0)
    monkeypatch.setattr(retention, "_SWEEP_SECONDS", 0)


async def retain(chat, count, **policy):
    chat.stop_workers()
    chat.start_worker(**policy)

    async def trimmed():
        return len(await chat.messages(limit=1000)) == count

    await eventually(trimmed)


async def test_a_count_keeps_the_latest_messages_and_their_threads(chat):
    posted = await chat.post(*conversation(300))
    await retain(chat, 20, retain_messages=20)
    assert await chat.messages() == posted[-20:]
    assert [Thread(**thread) for thread in await chat.threads()] == implied_threads(posted[-20:])
    assert (await chat.say("ana", "numbering goes on")).seq == 301


async def test_a_feed_says_where_history_is_gone_and_only_there(chat):
    async with chat.store.feed(CHANNEL) as frames:
        await chat.post(*conversation(5))
        live = await take(frames, 6)
    await retain(chat, 2, retain_messages=2)
    for after, gaps in [("0", 1), (live[2]["cursor"], 1), (live[3]["cursor"], 0)]:
        async with chat.store.feed(CHANNEL, after=after) as frames:
            _, *seen = await take(frames, 3 + gaps)
        assert [frame.get("reason") or frame["message"]["id"] for frame in seen] == ["expired"] * gaps + ["3", "4"]


async def test_a_thread_outlives_its_first_message(chat):
    await chat.post(line("ana", "root", "root"), line("bo", "one", "1", in_thread="root"))
    await retain(chat, 1, retain_messages=1)
    chat.stop_workers()
    chat.start_worker()
    assert (await chat.say("cy", "two", in_thread="root")).thread_id == "root"
    assert [(each["id"], each["title"], each["size"]) for each in await chat.threads()] == [("root", "one", 2)]


async def test_age_leaves_nothing_of_old_messages_in_redis(real_chat, deployment):
    await real_chat.post(*conversation(80))
    await real_chat.store.edit(CHANNEL, "1", "edited")
    await real_chat.store.correct(CHANNEL, (await real_chat.threads())[0]["id"], None)
    await real_chat.post(line("user1", "stray", "stray", in_thread="apart"))
    await real_chat.store.correct(CHANNEL, "stray", "0")
    await retain(real_chat, 0, retain_days=1e-9)
    assert await real_chat.questions() == []
    keys = [key for server in deployment.primaries() for key in server.client.keys(f"*:{CHANNEL}")]
    assert {key.split(b":")[2] for key in keys} <= {b"meta", b"inbox", b"feed", b"changes"}
    assert b"user1" not in everything_in(deployment)


async def test_young_messages_are_kept(url):
    async with open_chat(url, retain_days=1, retain_messages=3) as chat:
        await chat.post(*conversation(3), channel="kept")
        await chat.post(*conversation(4))
        await retain(chat, 3)
        assert len(await chat.messages("kept")) == 3


async def test_the_answer_to_an_expired_question_is_no_question(chat):
    await chat.post(line("ana", "wifi died", "q"), line("bo", "ana: have you tried a reboot?"))
    await retain(chat, 1, retain_messages=1)
    assert await chat.threads(unanswered=True) == []
    assert [(each["id"], each["question"]) for each in await chat.threads()] == [("q", False)]


async def test_a_replay_keeps_a_move_whose_first_message_has_expired(chat):
    await chat.post(line("ana", "a", "a"), line("bo", "b", "b"), line("cy", "bo: c", "c"), line("di", "cy: d", "d"))
    await chat.store.correct(CHANNEL, "b", "a")
    await retain(chat, 2, retain_messages=2)
    chat.stop_workers()
    chat.start_worker()
    replayed = await replay(chat)
    assert (replayed, replayed[0].thread_id) == (await chat.messages(), "a")


async def test_an_expired_id_that_is_posted_again_is_not_the_parent_of_older_replies(chat):
    await chat.post(line("ana", "a", 'a"'), line("bo", "b", "b", reply_to='a"'))
    await retain(chat, 1, retain_messages=1)
    chat.stop_workers()
    chat.start_worker()
    assert (await chat.get("b")).parent_id == 'a"'
    await chat.say("ana", "a", 'a"', reply_to="b")
    replayed = await replay(chat)
    assert [(each.id, each.parent_id) for each in replayed[:2]] == [("b", None), ('a"', "b")]
    assert replayed == await chat.messages()


def long_thread(author, time=lambda number: number):
    return [
        line(author(number), f"line {number}", str(number), in_thread="long", timestamp=time(number))
        for number in range(1500)
    ]


@pytest.mark.parametrize(
    ("log", "is_cheap"),
    [
        (long_thread(lambda number: "ana", lambda number: 0), True),
        (long_thread(lambda number: f"user{number % 7 if number % 3 else number // 30}"), True),
        (long_thread(lambda number: f"user{number}"), True),
        (long_thread(lambda number: "rare" if number in (12, 1400) else "ana"), False),
        (long_thread(lambda number: "ana", lambda number: 9999 if number == 12 else number), False),
    ],
    ids=["monologue", "some leave", "a crowd", "one returns late", "the latest time expires"],
)
async def test_a_long_thread_shrinks_rightly_and_is_seldom_read_whole(single, log, is_cheap):
    single.flush()
    async with open_chat(single.url) as chat:
        await chat.post(*log[:1000])
        await chat.post(*log[1000:])
        for count in (1490, 1480):
            chat.stop_workers()
            before = commands_run(single, "hget")
            chat.start_worker(retain_messages=count, lease_seconds=1)
            await eventually(lambda count=count: has_size(chat, count))
            reads = commands_run(single, "hget") - before
            await check_threads(chat, single)
        assert (reads < 2 * count) == is_cheap
        assert (await chat.say("ana", "still here", in_thread="long")).thread_id == "0"


async def has_size(chat, count):
    return json.loads(await chat.store.channels())["channels"][0]["size"] == count
