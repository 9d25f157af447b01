from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.bots.chat import until
from tests.bots.platforms import on
from unbraid.bots.events import MessagePosted
from unbraid.bots.lines import Line
from unbraid.bots.platforms import matrix as adapter
from unbraid.bots.platforms.matrix import read
from unbraid.schema import UnbraidError

on_matrix = on("matrix")


@on_matrix
async def test_a_forged_edit_changes_nothing_and_an_odd_event_stops_nothing(chat):
    async with chat.running():
        id = await chat.say("ana", "mine")
        await chat.edit("bo", id, "forged")
        await chat.send("bo", {"body": "odd", "format": 1, "formatted_body": [], "m.relates_to": {"m.in_reply_to": 2}})
        await chat.send("bo", {"msgtype": "m.image", "body": "cat.png"})
        await chat.say("ana", "done")
        await chat.arrived("done")
    assert await chat.texts() == ["mine", "odd", "[image: cat.png]", "done"]


@on_matrix
async def test_a_limited_sync_is_filled_from_history(chat, monkeypatch, caplog):
    monkeypatch.setattr(adapter, "TIMELINE", 2)
    async with chat.running():
        chat.proxy.cut(stay_down=True)
        for number in range(6):
            await chat.say("ana", f"m{number}")
        await until(lambda: "lost the homeserver" in caplog.text)
        chat.proxy.mend()
        await chat.arrived("m5")
    assert await chat.texts() == [f"m{number}" for number in range(6)]


@on_matrix
async def test_notices_mention_nobody_and_none_is_lost_to_the_rate_limit(chat, caplog):
    async with chat.running() as bot:
        sent = 0
        while "ratelimited" not in caplog.text and sent < 30:
            await bot.adapter.say(chat.room, [Line("x@room <b>hi</b>")])
            sent += 1
        await chat.say("ana", "done")
        await chat.arrived("done")
    notice = {"msgtype": "m.notice", "body": "x@\u200broom <b>hi</b>", "m.mentions": {}}
    assert await chat.sent(chat.room) == [notice] * sent
    assert await chat.texts() == ["done"]


@on_matrix
async def test_a_bad_token_a_closed_room_and_an_encrypted_room_are_each_named(chat):
    closed = await chat.create_room(preset="private_chat")
    encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
    encrypted = await chat.create_room(initial_state=[encryption])
    for options, cure in [
        ({"token": "wrong"}, "MATRIX_ACCESS_TOKEN"),
        ({"rooms": [closed]}, f"invite {chat.user}"),
        ({"rooms": [encrypted]}, "is encrypted"),
    ]:
        with pytest.raises(UnbraidError, match=cure):
            await chat.fails(chat.adapter(**options))


@on_matrix
async def test_one_direct_room_serves_across_restarts_until_the_asker_leaves_it_or_invites_another(chat):
    rooms = []

    async def answered_in_a_new_room():
        await chat.ask("ana", "!threads")
        (room,) = set(await chat.private_rooms("ana")) - set(rooms)
        rooms.append(room)
        return f"/rooms/{quote(room)}"

    async with chat.running():
        first = await answered_in_a_new_room()
    async with chat.running():
        await chat.ask("ana", "!threads")
        assert "m.room.encryption" in [event["type"] for event in await chat.events(rooms[0])]
        assert len(await chat.heard(rooms[0])) == 2
        chat.proxy.cut(stay_down=True)  # the bot never sees both of them in the room
        for step in ("join", "leave"):
            await chat.act("ana", "POST", f"{first}/{step}", {})
        chat.proxy.mend()
        second = await answered_in_a_new_room()
        await chat.act("ana", "POST", f"{second}/join", {})
        await chat.act("ana", "POST", f"{second}/invite", {"user_id": "@p_other:localhost"})
        await answered_in_a_new_room()
    assert [len(await chat.heard(room)) for room in rooms[1:]] == [1, 1]


@on_matrix
async def test_an_upgraded_room_is_followed(chat):
    async with chat.running() as bot:
        upgrade = await chat.act("ana", "POST", f"/rooms/{quote(chat.room)}/upgrade", {"new_version": "11"})
        chat.room = upgrade["replacement_room"]
        await until(lambda: bot.watches(chat.room))
        await chat.say("ana", "we have moved")
        assert (await chat.arrived("we have moved")).author == "ana"


@on_matrix
async def test_a_person_is_shown_history_by_the_visibility_that_it_was_written_under(chat):
    async def shown(user):
        since = await chat.shown_since(bot, user, chat.room)
        return [each.text for each in await chat.stored() if each.timestamp >= since]

    await chat.set_state("history_visibility", history_visibility="joined")
    async with chat.running() as bot:
        await chat.say("ana", "closed")
        await chat.say("bo", "later")
        await chat.rename("bo", "bob")
        await chat.set_state("history_visibility", history_visibility="shared")
        await chat.say("ana", "open")
        await chat.set_state("history_visibility", history_visibility="world_readable")
        await chat.say("cy", "last")
        await chat.arrived("last")
        assert await shown("bo") == ["later", "open", "last"]
        assert await shown("cy") == ["open", "last"]


def test_a_poll_is_read_as_its_question_and_answers():
    text = "org.matrix.msc1767.text"
    poll = {"org.matrix.msc3381.poll.start": {"question": {text: "lunch?"}, "answers": [{text: "yes"}, {text: "no"}]}}
    event = {"event_id": "$1", "sender": "@a:b", "type": "org.matrix.msc3381.poll.start", "content": poll}
    assert read("!r:b", event, lambda _: "ana").message.text == "lunch?\n- yes\n- no"


KEYS = "body msgtype filename formatted_body m.relates_to m.in_reply_to m.new_content m.mentions user_ids rel_type"
WORDS = st.sampled_from(["m.replace", "m.thread", "m.image", "$e", "..", "\ud800", "", "x" * 50_000])
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS.split(), "event_id", "membership"]), inner),
    max_leaves=12,
)


@given(JSON, st.sampled_from(["m.room.message", "m.room.member", "m.room.redaction"]), JSON)
def test_no_content_breaks_the_reader(content, kind, time):
    event = {"event_id": "$1", "sender": "@a:b", "type": kind, "content": content, "origin_server_ts": time}
    change = read("!r:b", event, lambda _: "ana")
    assert not isinstance(change, MessagePosted) or len(change.message.text.encode().decode()) <= 40_000
