import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.store.chat import CHANNEL, commands_run, conversation, implied_threads, line
from unbraid.schema import Context, Thread
from unbraid.service.store import reading
from unbraid.service.store.errors import InvalidError, NotFoundError
from unbraid.threads.summary import MAX_PARTICIPANTS


def ids(items):
    return [item["id"] for item in items]


@pytest.mark.parametrize("limit", [1, 5, 20])
async def test_pages_give_every_message_once_in_either_order(chat, limit):
    posted = await chat.post(*conversation(10))
    assert await chat.messages(limit=limit) == posted
    assert await chat.messages(limit=limit, descending=True) == posted[::-1]


async def test_a_page_of_long_messages_ends_early_and_loses_none(chat, monkeypatch):
    monkeypatch.setattr(reading, "PAGE_BYTES", 2500)
    posted = await chat.post(*(line("ana", "x" * 1000, str(number)) for number in range(7)))
    assert len(json.loads(await chat.store.messages(CHANNEL))["messages"]) == 3
    assert await chat.messages() == posted
    assert ids(await chat.pages(chat.store.thread, "messages", CHANNEL, "0")) == list("0123456")


async def test_channels_are_listed_by_name_across_partitions(chat):
    names = [f"{team}/{number}" for team in ("a", "b", "ü") for number in range(4)]
    for name in names:
        await chat.post(line("ana", "one"), line("ana", "two"), channel=name)
    assert await chat.pages(chat.store.channels, "channels", limit=5) == [{"name": name, "size": 2} for name in names]
    assert len(await chat.pages(chat.store.channels, "channels", prefix="b/", limit=2)) == 4


async def test_a_cursor_from_another_prefix_shows_no_channel_outside_this_one(chat):
    for name in ("a1", "a2", "b1"):
        await chat.say("ana", "hello", channel=name)
    cursor = json.loads(await chat.store.channels(limit=1))["next"]
    assert json.loads(await chat.store.channels(prefix="b", after=cursor))["channels"] == [{"name": "b1", "size": 1}]


async def test_threads_are_summed_up_as_they_are_for_a_file(chat):
    log = conversation(150, people=25)
    for start in range(0, len(log), 11):
        await chat.post(*log[start : start + 11])
    expected = implied_threads(await chat.messages())
    assert [Thread(**thread) for thread in await chat.threads(limit=7)] == expected
    waiting = [thread.id for thread in expected if thread.unanswered]
    assert waiting
    assert ids(await chat.threads(unanswered=True, limit=2)) == waiting


async def test_a_thread_is_paged_in_either_order(chat):
    await chat.post(*(line(author, "so", f"{author}{number}") for number in range(4) for author in ("a", "a0")))
    read = chat.store.thread
    assert ids(await chat.pages(read, "messages", CHANNEL, "a0", limit=2)) == ["a0", "a1", "a2", "a3"]
    assert ids(await chat.pages(read, "messages", CHANNEL, "a0", limit=3, descending=True)) == ["a3", "a2", "a1", "a0"]


async def test_a_question_waits_until_another_person_follows_up(chat):
    await chat.post(line("ana", "how do I mount a disk?", "q"), line("ana", "anyone"))
    await chat.say("helper", "ana: see the FAQ", bot=True)
    await chat.say("bo", "ana: a disk? me too")
    assert [(each["id"], each["possibly_answered"]) for each in await chat.threads(unanswered=True)] == [("q", True)]
    await chat.say("cy", "ana: use udisks")
    assert await chat.threads(unanswered=True) == []


async def test_threads_are_filtered_by_person_and_by_message_time(chat):
    await chat.post(
        line("ana", "one", "1", timestamp=3000, author_id="U1"),
        line("bo", "backfilled", "2", timestamp=1000),
        line("cy", "three", "3", timestamp=2000),
        line("an", "cy: so", "4", timestamp=2000),
        line("di", "joined", "5", timestamp=4000, kind="system"),
    )
    assert ids(await chat.threads()) == ["1", "3", "2"]
    assert ids(await chat.threads(since=datetime.fromtimestamp(2000, UTC))) == ["1", "3"]
    found = [ids(await chat.threads(participant=name)) for name in ("ana", "U1", "an", "di", "nobody")]
    assert found == [["1"], ["1"], ["3"], [], []]


async def test_a_person_is_found_behind_a_thousand_later_threads(real_chat):
    await real_chat.post(*(line(f"user{number}", "hello", str(number)) for number in range(1100)))
    assert ids(await real_chat.threads(participant="user3")) == ["3"]


async def test_a_crowded_thread_lists_its_first_people_and_is_found_by_all(real_chat):
    await real_chat.post(*(line(f"user{number}", "+1", in_thread="poll") for number in range(300)))
    (thread,) = await real_chat.threads(participant="user299")
    assert (thread["size"], len(thread["participants"])) == (300, MAX_PARTICIPANTS)
    assert [Thread(**thread)] == implied_threads(await real_chat.messages())


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


async def test_a_thread_has_its_first_reply_and_its_answer(chat):
    await chat.say("ana", "how do I mount a disk?", "q", timestamp=1000)
    assert [(each["first_reply_at"], each["answer_id"]) for each in await chat.threads(unanswered=True)] == [
        (None, None)
    ]
    await chat.say("bo", "same here", reply_to="q", timestamp=1020)
    await chat.say("cy", "try `udisksctl mount -b /dev/sdb1` as yourself", "answer", reply_to="q", timestamp=1030)
    (thread,) = [Thread(**each) for each in await chat.threads()]
    assert (thread.first_reply_at, thread.answer_id) == (at(1020), "answer")


async def test_threads_are_filtered_by_when_they_went_quiet(chat):
    await chat.post(*(line(name, "so", name, timestamp=time) for name, time in zip("abc", (10, 20, 30), strict=True)))
    await chat.say("d", "just now", "d")
    assert ids(await chat.threads(until=at(20), limit=1)) == ["b", "a"]
    assert ids(await chat.threads(quiet_for=timedelta(hours=1), limit=2)) == ["c", "b", "a"]
    assert ids(await chat.threads(since=at(15), until=at(25), quiet_for=timedelta(hours=1))) == ["b"]


@pytest.mark.parametrize("limit", [1, 3, 100])
async def test_messages_are_filtered_by_their_own_times_in_whatever_order_they_came(chat, monkeypatch, limit):
    monkeypatch.setattr(reading, "_SCAN", 3)
    times = [5, 20, 1, 1, 1, 1, 10, 20.5, 9.999, 15.25, 30, 30, 30, 30]
    await chat.post(*(line("ana", ',"timestamp":"1970', timestamp=time) for time in times))

    async def found(**options):
        return [message.timestamp.timestamp() for message in await chat.messages(limit=limit, **options)]

    assert await found(since=at(10), until=at(20)) == [20, 10, 15.25]
    assert await found(since=at(15.25), until=at(21), descending=True) == [15.25, 20.5, 20]
    assert (await found(until=at(1)), await found(since=at(31))) == ([1] * 4, [])


async def test_a_message_from_the_far_future_takes_the_channels_time(chat):
    future = "2100-01-01T00:00:00Z"
    await chat.post(line("ana", "old", "old", timestamp=1000), line("bo", "next", "next", timestamp=2000))
    await chat.post(line("cy", "alone", "alone", timestamp=future), line("ana", "more", "more", timestamp=future))
    await chat.say("di", "later", "later", timestamp=3000)
    threads = await chat.threads()
    assert ids(threads) == ["later", "old", "alone", "next"]
    assert Thread(**threads[1]).updated_at == at(1000)
    assert ids(await chat.threads(since=at(2500))) == ["later"]
    for message_id in ("alone", "more"):
        await chat.store.delete_message(CHANNEL, message_id)
    assert ids(await chat.threads()) == ["later", "next", "old", "alone"]


@pytest.mark.parametrize(
    ("options", "texts", "truncated"),
    [
        ({}, ["first", "a1", "a2", "a3", "a4", "this"], False),
        ({"limit": 6}, ["first", "a1", "a2", "a3", "a4", "this"], False),
        ({"limit": 3}, ["first", "a4", "this"], True),
        ({"limit": 1}, ["this"], True),
        ({"max_chars": 14}, ["first", "a3", "a4", "this"], True),
        ({"max_chars": 6}, ["fi", "this"], True),
        ({"max_chars": 2}, ["th"], True),
    ],
)
async def test_context_is_the_first_message_and_the_latest_up_to_this_one(chat, options, texts, truncated):
    said = ["first", "a1", "a2", "gone", "a3", "a4", "this", "later"]
    await chat.post(*(each for text in said for each in (line("ana", text, text), line("bo", "unrelated"))))
    await chat.store.delete_message(CHANNEL, "gone")
    context = Context.model_validate_json(await chat.store.context(CHANNEL, "this", **options))
    assert ([message.text for message in context.messages], context.truncated) == (texts, truncated)


async def texts_around(chat, message_id, **options):
    context = Context.model_validate_json(await chat.store.context(CHANNEL, message_id, **options))
    return [message.text for message in context.messages]


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"limit": 2}, ["parent", "this"]),
        ({"limit": 4}, ["first", "parent", "29", "this"]),
        ({"max_chars": 7}, ["par", "this"]),
        ({"limit": 3, "follow_parents": True}, ["grand", "parent", "this"]),
        ({"limit": 5, "follow_parents": True}, ["first", "grand", "parent", "29", "this"]),
    ],
)
async def test_context_holds_the_message_replied_to_and_on_request_its_parents(chat, options, texts):
    chain = ["first", "grand", "gone", "parent"]
    await chat.post(*(line("ana", text, text) for text in chain))
    await chat.post(*(line("bo", str(number), reply_to="first") for number in range(30)))
    await chat.say("cy", "this", "this", reply_to="parent")
    await chat.store.delete_message(CHANNEL, "gone")
    assert await texts_around(chat, "this", **options) == texts


async def test_a_long_first_message_leaves_room_for_a_guessed_parent(chat):
    await chat.post(line("ana", "x" * 1000, "first"), line("bo", "ana: parent"))
    await chat.post(*(line("cy", "noise", reply_to="first") for _ in range(5)), line("di", "bo: this", "this"))
    assert await texts_around(chat, "this", max_chars=219) == ["x" * 200, "ana: parent", "bo: this"]


async def test_context_jumps_over_a_run_of_tombstones(real_chat, deployment):
    await real_chat.post(*(line("ana", text, text) for text in ("first", "second")))
    await real_chat.post(*(line("spammer", "buy", reply_to="first") for _ in range(2000)))
    await real_chat.say("bo", "this", "this", reply_to="first")
    await real_chat.store.erase_author(CHANNEL, "spammer")
    before = commands_run(deployment, "hget")
    assert await texts_around(real_chat, "this") == ["first", "second", "this"]
    assert commands_run(deployment, "hget") - before < 100


async def test_what_is_not_there_is_named(chat):
    await chat.post(line("ana", "hello", "1"), line("ana", "again", "2"))
    store = chat.store
    for read, code in [
        (store.messages("nowhere"), "channel_not_found"),
        (store.threads("nowhere"), "channel_not_found"),
        (store.thread("nowhere", "1"), "channel_not_found"),
        (store.message("nowhere", "1"), "channel_not_found"),
        (store.erase_author("nowhere", "ana"), "channel_not_found"),
        (store.context(CHANNEL, "3"), "message_not_found"),
        (store.edit(CHANNEL, "3", "text"), "message_not_found"),
        (store.thread(CHANNEL, "2"), "thread_not_found"),
        (store.update_thread(CHANNEL, "2", resolved=True), "thread_not_found"),
    ]:
        with pytest.raises(NotFoundError) as refusal:
            await read
        assert refusal.value.code == code


@pytest.mark.parametrize("cursor", ["-1!", "٣", "_w", "9" * 401])
async def test_a_made_up_cursor_is_refused(idle_chat, cursor):
    store = idle_chat.store
    feed = store.feed(CHANNEL, after=cursor).__aenter__()
    reads = [read(CHANNEL, after=cursor) for read in (store.messages, store.threads)]
    for read in [*reads, store.channels(after=cursor), feed]:
        with pytest.raises(InvalidError, match="cursor"):
            await read
