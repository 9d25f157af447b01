import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.store.chat import CHANNEL, commands_run, conversation, line, open_chat, take
from unbraid.schema import Event
from unbraid.service.store.errors import TooSlowError
from unbraid.service.store.feed import BEGINNING, FeedFilter, read_page


def ids(frames):
    return [frame["message"]["id"] for frame in frames]


async def test_a_feed_starts_now_and_shows_each_thread_as_it_grew(chat):
    await chat.say("cy", "before")
    async with chat.store.feed(CHANNEL) as frames:
        posted = await chat.post(line("ana", "wifi died"), line("bo", "ana: reboot"))
        hello, *events = [Event(**frame) for frame in await take(frames, 3)]
    assert hello.type == "hello"
    assert [event.message for event in events] == posted
    assert [(event.thread.size, event.thread.participants) for event in events] == [(1, ["ana"]), (2, ["ana", "bo"])]


async def test_a_feed_resumes_from_any_cursor_in_any_process(chat, url):
    async with chat.store.feed(CHANNEL) as frames:
        await chat.post(*conversation(8))
        live = await take(frames, 9)
    async with open_chat(url, worker=False) as other:
        for place, frame in enumerate(live):
            async with other.store.feed(CHANNEL, after=frame["cursor"]) as frames:
                hello, *rest = await take(frames, len(live) - place)
            assert (hello["cursor"], rest) == (frame["cursor"], live[place + 1 :])


async def test_a_replay_runs_into_the_live_events_with_nothing_missed_or_repeated(real_chat):
    log = conversation(700)
    await real_chat.post(*log[:400])

    async def go_on():
        for start in range(400, 700, 10):
            await real_chat.post(*log[start : start + 10])

    async with real_chat.store.feed(CHANNEL, after="0") as frames:
        seen, _ = await asyncio.gather(take(frames, 701), go_on())
    assert ids(seen[1:]) == [message.id for message in log]


async def test_a_move_reaches_the_feeds_of_both_threads_and_no_other(chat):
    await chat.post(line("ana", "a", "a"), line("bo", "b", "b"), line("cy", "c", "c"), line("ana", "a2", "a2"))
    await chat.store.correct(CHANNEL, "a2", "b")
    await chat.post(*(line(author, "last", f"{author}-last") for author in ("ana", "bo", "cy")))
    seen = {}
    for thread, count in {"a": 4, "b": 5, "c": 3}.items():
        async with chat.store.feed(CHANNEL, after="0", thread=thread) as frames:
            seen[thread] = [(frame["type"], frame["message"]["id"]) for frame in (await take(frames, count))[1:]]
    assert seen == {
        "a": [("message", "a"), ("message", "a2"), ("moved", "a2")],
        "b": [("message", "b"), ("moved", "a2"), ("message", "ana-last"), ("message", "bo-last")],
        "c": [("message", "c"), ("message", "cy-last")],
    }


async def test_a_replay_shows_current_text_and_the_assignments_of_the_time(chat):
    await chat.post(line("ana", "secret", "1"), line("bo", "tpyo", "2"))
    await chat.store.correct(CHANNEL, "2", "1")
    await chat.store.edit(CHANNEL, "2", "typo")
    await chat.store.delete_message(CHANNEL, "1")
    async with chat.store.feed(CHANNEL, after="0") as frames:
        _, *events = await take(frames, 6)
    assert [(each["type"], each["message"]["text"], each["message"]["thread_id"]) for each in events] == [
        ("message", "", "1"),
        ("message", "typo", "2"),
        ("moved", "typo", "1"),
        ("edited", "typo", "1"),
        ("deleted", "", "1"),
    ]
    assert [events[2][name] for name in ("message_ids", "from_thread_id", "to_thread_id")] == [["2"], "2", "1"]
    assert not any(word in str(events) for word in ("secret", "tpyo", "ana"))


async def test_a_deleted_channel_is_a_gap_for_live_and_resumed_feeds(chat):
    await chat.say("ana", "old", "old")
    async with chat.store.feed(CHANNEL) as frames:
        (hello,) = await take(frames, 1)
        await chat.store.delete_channel(CHANNEL)
        (gap,) = await take(frames, 1)
        await chat.say("bo", "new", "new")
        assert (gap["type"], gap["reason"], ids(await take(frames, 1))) == ("gap", "channel_deleted", ["new"])
    async with chat.store.feed(CHANNEL, after=hello["cursor"]) as frames:
        _, gap, new = await take(frames, 3)
    assert (gap["reason"], new["message"]["seq"]) == ("channel_deleted", 1)


async def test_a_cursor_among_events_that_redis_lost_is_a_gap(chat):
    await chat.say("ana", "kept")
    async with chat.store.feed(CHANNEL) as frames:
        (hello,) = await take(frames, 1)
    async with chat.store.feed(CHANNEL, after=hello["cursor"].rpartition("-")[0] + "-99") as frames:
        _, gap = await take(frames, 2)
        await chat.say("ana", "next", "next")
        assert (gap["reason"], gap["cursor"], ids(await take(frames, 1))) == ("lost", hello["cursor"], ["next"])


async def test_one_feed_carries_the_live_events_of_all_channels_with_a_prefix(chat):
    await chat.say("ana", "before", channel="team/0")
    names = [f"team/{number}" for number in range(20)]
    async with chat.store.feed_many("team/") as frames:
        await chat.say("ana", "private", channel="other")
        for text in ("one", "two"):
            await asyncio.gather(*(chat.say("ana", text, channel=name) for name in names))
        _, *events = await take(frames, 41)
    said = {name: [each["message"]["text"] for each in events if each["channel"] == name] for name in names}
    assert said == {name: ["one", "two"] for name in names}


async def test_a_reader_that_falls_behind_is_dropped_and_holds_nobody_up(url):
    async with open_chat(url, feed_buffer_mb=0.05) as chat, AsyncExitStack() as stack:
        slow, quick = [await stack.enter_async_context(chat.store.feed(CHANNEL)) for _ in range(2)]
        await take(quick, 1)
        for number in range(20):
            await chat.say("ana", "x" * 10_000, str(number))
            assert ids(await take(quick, 1)) == [str(number)]
        with pytest.raises(TooSlowError):
            await take(slow, 21)


async def test_a_thousand_readers_all_get_their_events_from_few_reads(real_chat, deployment):
    async with AsyncExitStack() as stack:
        feeds = [await stack.enter_async_context(real_chat.store.feed(CHANNEL, after="0")) for _ in range(1000)]
        reading, before = asyncio.gather(*(take(frames, 6) for frames in feeds)), commands_run(deployment, "evalsha")
        for message in conversation(5):
            await real_chat.post(message)
        assert {tuple(ids(seen[1:])) for seen in await reading} == {tuple("01234")}
    assert commands_run(deployment, "evalsha") - before < 1000


async def test_a_move_gives_both_threads_as_they_are_read_afterwards(chat):
    await chat.post(line("ana", "a", "a", timestamp=1.5), line("bo", "b", "b", timestamp=2))
    await chat.say("cy", "ana: so", "c", timestamp=3)
    async with chat.store.feed(CHANNEL) as frames:
        await take(frames, 1)
        for message_id in "cb":
            await chat.store.correct(CHANNEL, message_id, {"c": "b", "b": "a"}[message_id])
            (frame,) = await take(frames, 1)
            for name, thread_id in [("thread", frame["to_thread_id"]), ("from_thread", frame["from_thread_id"])]:
                assert frame[name].items() < (await chat.thread(thread_id)).items()
    assert (frame["from_thread"]["merged_into"], frame["thread"]["size"]) == ("a", 3)


async def test_a_large_erasure_throws_no_reader_off(deployment):
    async with open_chat(deployment.url, feed_buffer_mb=0.05) as chat:
        await chat.post(*(line("spammer", "buy") for _ in range(600)))
        async with chat.store.feed(CHANNEL) as frames:
            await chat.store.erase_author(CHANNEL, "spammer")
            assert [frame["type"] for frame in await take(frames, 601)] == ["hello"] + ["deleted"] * 600


async def test_a_reader_holds_little_of_a_thread_with_long_names(real_chat):
    await real_chat.post(*(line(f"{number:🧵>256}", "+1", in_thread="poll") for number in range(256)))
    page = await read_page(real_chat.store.database, CHANNEL, BEGINNING, FeedFilter())
    assert page.more
    assert 0 < sum(len(frame.encode()) for frame in page.frames) < 1 << 20
