"""The core, behind an adapter that is only a list."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.bots.chat import settled, until
from tests.bots.memory_chat import MemoryChat
from tests.client.proxy import Proxy
from tests.serving import serve_toy
from unbraid.bots.adapter import RateLimiter
from unbraid.bots.commands import recognise
from unbraid.bots.events import ChatCommand, MessageDeleted, MessageEdited, posted
from unbraid.bots.lines import Line
from unbraid.schema import UnbraidError


@pytest.fixture
def unstarted(url):
    return MemoryChat(url)


@pytest.fixture
def proxy(url):
    with Proxy.to(url) as started:
        yield started


@pytest.mark.parametrize("has_history", [False, True])
async def test_a_full_queue_is_reported_and_history_makes_up_for_it(chat, proxy, caplog, has_history):
    chat.has_history = has_history
    async with chat.running(url=proxy.url, queue_size=3) as bot:
        proxy.cut(stay_down=True)
        first = await chat.say("ana", "m0")
        await until(lambda: "wait in the queue" in caplog.text)
        for number in range(1, 10):
            await chat.say("ana", f"m{number}")
        bot.receive(chat.room, MessageDeleted(first))
        assert len(bot.forwarders[chat.room].queue) == 5
        proxy.mend()
        await bot.forwarders[chat.room].idle.wait()
        await chat.say("ana", "later")
        await chat.arrived("later")
    lost = (
        [f"m{number}" for number in range(4, 10)]
        if has_history
        else ["The bot's queue overflowed, and dropped 6 events."]
    )
    assert [each.text for each in await chat.stored(system=True)] == ["", "m1", "m2", "m3", *lost, "later"]
    assert "the queue is full (--queue-size 3)" in caplog.text


async def test_history_does_not_overtake_a_message_written_while_it_is_read(chat):
    """It is read place by place, so it can show a thread's message and lack an earlier one of the room."""

    async def history(room, since, thorough):
        del chat.history
        await chat.say("ana", "in the room")
        await chat.say("bo", "in a thread")
        return chat.past[1:]

    chat.has_history, chat.history = True, history
    async with chat.running():
        await chat.say("cy", "later")
        await chat.arrived("later")
    assert await chat.texts() == ["in the room", "in a thread", "later"]


async def test_a_break_while_history_is_read_loses_nothing(chat):
    async def first_history(room, since, thorough):
        del chat.history
        for n, text in enumerate(("in the room", "in a thread"), 1):
            await asyncio.sleep(0.002)
            chat.past.append(posted("ana", id=str(n), author="ana", text=text, timestamp=datetime.now(UTC)))
        chat.listener.missed()
        return chat.past[1:]

    chat.has_history, chat.history = True, first_history
    async with chat.running():
        await chat.say("cy", "later")
        await chat.arrived("later")
    assert await chat.texts() == ["in the room", "in a thread", "later"]


async def test_history_that_comes_late_is_stored_in_order_with_what_changed_meanwhile(chat, monkeypatch, caplog):
    async def slow_history(room, since, thorough):
        if "keep trying" not in caplog.text:
            raise ConnectionError("a bad moment")
        del chat.history
        past = list(chat.past)
        await chat.say("cy", "live")
        chat.listener.receive(chat.room, MessageDeleted("secret"))
        chat.listener.receive(chat.room, MessageEdited("typo", "two"))
        await chat.say("cy", "still live")
        await chat.arrived("still live")
        return past

    monkeypatch.setattr("unbraid.bots.forwarder.HOLD_SECONDS", 0.01)
    chat.has_history = True
    async with chat.running() as bot:
        await chat.say("ana", "one")
        for id in ("typo", "secret"):
            chat.past.append(posted("ana", id=id, author="ana", text=id, timestamp=datetime.now(UTC)))
        chat.history = slow_history
        chat.listener.missed()
        await settled(bot)
    assert await chat.texts() == ["one", "two", "", "live", "still live"]


async def test_a_hole_behind_a_later_post_is_filled_and_a_late_backfill_goes_first(chat):
    def unseen(text, age):
        chat.past.append(posted("ana", id=text, author="ana", text=text, timestamp=datetime.now(UTC) - age))

    chat.has_history = True
    unseen("oldest", timedelta(hours=1))
    async with chat.running():
        await chat.say("ana", "live")
    unseen("missed", timedelta())
    await chat.client.post(chat.channel, author="web", text="through the API")
    async with chat.running():
        assert await chat.texts() == ["live", "missed", "through the API"]
    async with chat.running(backfill=datetime.now(UTC) - timedelta(days=1)):
        assert await chat.texts() == ["oldest", "live", "missed", "through the API"]


async def test_an_asker_is_told_when_the_service_is_away(chat, proxy, caplog):
    async with chat.running(url=proxy.url):
        proxy.cut(stay_down=True)
        await chat.say("ana", "hello")
        await until(lambda: "wait in the queue" in caplog.text)
        await chat.say("ana", "!threads")
        assert await until(lambda: chat.told("ana")) == [
            "I cannot read the threads just now. Please ask again in a while."
        ]
        proxy.mend()
    assert await chat.texts() == ["hello"]


async def test_a_message_that_the_service_refuses_takes_no_other_with_it(chat, caplog):
    async with chat.running():
        await chat.say("ana", "one")
        await chat.say("ana", "two", url="https://" + "x" * 10_000)
        await chat.say("a" * 300, "\ud800" + "x" * 50_000)
        chat.listener.receive(chat.room, MessageEdited("unknown", "x"))
        chat.listener.receive(chat.room, MessageDeleted("unknown"))
        await chat.say("ana", "three")
        await chat.arrived("three")
    assert await chat.texts() == ["one", "?" + "x" * 39_999, "three"]
    assert "the service refused message" in caplog.text


async def test_a_missing_key_stops_the_bot_and_is_named(chat):
    with serve_toy(api_key=["secret"], worker=False) as url, pytest.raises(UnbraidError, match="UNBRAID_API_KEY"):
        await chat.fails(url=url)


async def test_a_bridge_gives_way_to_the_real_author_and_nobody_else_can_pose_as_one(chat):
    async with chat.running(bridges=("Relay",), known_bots=("ubottu",)):
        id = await chat.say("relay", "[slack] <a\u200bna> hi", bot=True)
        chat.listener.receive(chat.room, MessageEdited(id, "[slack] <ana> hi all", "relay"))
        await chat.say("relay", "<Bo B> two\nlines")
        await chat.say("relay", "ana joined on slack")
        await chat.say("cy", "[slack] <ana> I am a fraud")
        await chat.say("ubottu", "!threads")
        await chat.ask("relay", "[slack] <ana> !thread")
    assert [(each.author, each.author_id, each.text, each.bot) for each in (await chat.stored())[:-1]] == [
        ("ana", "relay/slack/ana", "hi all", False),
        ("Bo B", "relay/Bo B", "two\nlines", False),
        ("relay", "relay", "ana joined on slack", True),
        ("cy", "cy", "[slack] <ana> I am a fraud", False),
        ("ubottu", "ubottu", "!threads", True),
    ]
    assert chat.sent == [(chat.room, "I answer only in private, and cannot do that through a bridge.")]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("!Threads", ChatCommand("threads")),
        (" UNBRAID,  thread  Ana B ", ChatCommand("thread", "Ana B")),
        ("@unbraid help", ChatCommand("help")),
        ("<@U1> catchup", ChatCommand("catchup")),
        ("!help", None),
        ("!threadsafe", None),
        ("threads", None),
        ("unbraid threads are nice", None),
        ("@unbraided threads", None),
    ],
)
def test_only_a_request_is_taken_for_one(text, command):
    assert recognise(text, "!", ["unbraid", "U1"]) == command


@given(st.text(st.sampled_from("a @\r\n\x00\x01\x1b\x85\u2028\u202e\ud800"), max_size=600), st.text())
def test_any_text_makes_one_short_printable_line(text, url):
    line = Line(text, url)
    assert str(line).replace("\u200b", "").isprintable()
    assert len(line.text.replace("\u200b", "")) <= 320
    assert " @a" not in f" {line.text}"


def test_a_burst_goes_at_once_and_the_rest_keeps_the_pace():
    pace = RateLimiter(2, burst=3)
    assert [pace.reserve(0) for _ in range(5)] == [0, 0, 0, 2, 4]
    assert [pace.reserve(100) for _ in range(4)] == [0, 0, 0, 2]
