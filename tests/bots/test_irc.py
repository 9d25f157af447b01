import asyncio
import re

import pytest

from tests.bots.chat import until
from tests.bots.platforms import on, on_irc
from unbraid.bots.events import MessageDeleted
from unbraid.bots.lines import BREAK, Line
from unbraid.bots.platforms.irc import Irc, IrcConnection, IrcLine, IrcReader, IrcServer
from unbraid.schema import UnbraidError


@on_irc
async def test_actions_colours_latin_1_and_comings_and_goings_are_understood(chat):
    async with chat.running(chat.adapter(rooms=[chat.room.upper()])):
        ana = chat.people["ana"]
        await chat.say("ana", "\x01ACTION waves\x01")
        await chat.say("ana", "\x01VERSION\x01")
        await chat.say("ana", "\x0304,01red\x0f and \x02bold")
        await ana.send(f"PRIVMSG {chat.room} :café".encode("latin-1"))
        await chat.rename("ana", "ana2")
        await ana.send(f"PRIVMSG {chat.room} :still me")
        await ana.send(f"PART {chat.room}")
        await chat.arrived("has left")
    assert [(each.kind, each.author_id, each.text) for each in await chat.stored(system=True)] == [
        ("action", "ana", "waves"),
        ("message", "ana", "red and bold"),
        ("message", "ana", "café"),
        ("system", "ana", "ana is now known as ana2"),
        ("message", "ana", "still me"),
        ("system", "ana", "ana2 has left"),
    ]


@on_irc
async def test_a_quote_is_one_whole_notice_with_no_command_and_no_nick_in_it(chat):
    async with chat.running() as bot:
        attack = Line("\x01ACTION x\x01\r\nQUIT :bye\r\n\x00\x02 [Ana] bo: hi")
        await bot.adapter.say(chat.room, [attack, Line("日本語" * 100), Line("end")])

        async def all_heard():
            return "end" in await chat.heard(chat.room)

        await until(all_heard)
        await chat.say("ana", "still there")
        await chat.arrived("still there")
    quoted, long, _ = await chat.heard(chat.room)
    assert quoted == f"ACTION x QUIT :bye [A{BREAK}na] b{BREAK}o: hi"
    assert re.fullmatch("[日本語]{100,}…", long)
    assert all(len(line) <= 512 and b" NOTICE " in line for line in await chat.raw_from_bot("cy"))
    assert await chat.texts() == ["still there"]


@on("ngircd")
async def test_the_bot_reconnects_and_rejoins(chat):
    async with chat.running():
        await chat.cut()

        async def rejoined():
            await chat.people["ana"].send()
            return sum(f":{chat.nick}".encode() in line and b"JOIN" in line for line in chat.people["ana"].lines) == 2

        await until(rejoined)
        await chat.say("ana", "back again")
        await chat.arrived("back again")


@on("ngircd")
async def test_an_invite_only_channel_is_named_and_joined_once_the_bot_is_invited(chat, caplog):
    ana, closed = chat.people["ana"], chat.room + "x"
    await ana.send(f"JOIN {closed}\r\nMODE {closed} +i")
    async with chat.running(chat.adapter(rooms=[chat.room, closed])) as bot:
        await until(lambda: "invite-only (+i)" in caplog.text)
        await ana.send(f"INVITE {chat.nick} {closed}")
        await until(lambda: bot.watches(closed))


@on("inspircd")
async def test_a_forward_is_logged_and_followed_but_not_for_the_helpers(chat, caplog):
    ana, old, new, overflow = chat.people["ana"], chat.room + "old", chat.room + "new", chat.room + "over"
    await ana.send(f"JOIN {old},{new},{overflow}\r\nMODE {old} +lL 1 {new}\r\nMODE {chat.helpers} +lL 1 {overflow}")
    async with chat.running(chat.adapter(chat.helpers, [chat.room, old])) as bot:
        await until(lambda: f"forwarded the bot to {overflow}; no notice goes there" in caplog.text)
        await chat.say("ana", "not for the bot", room=overflow)
        await chat.say("ana", "we have moved", room=new)
        chat.room = new
        await chat.arrived("we have moved")
        assert not bot.watches(overflow)
    assert f"{old}: the server forwarded the bot to {new}" in caplog.text


@on("inspircd")
@pytest.mark.parametrize(("mode", "cause"), [("g", "those whom they accept (+g)"), ("R", "use --account")])
async def test_an_asker_whose_private_messages_are_closed_is_told_so_once_in_the_channel(chat, caplog, mode, cause):
    async with chat.running():
        await chat.people["bo"].send(f"MODE bo +{mode}")
        await chat.say("ana", "wifi died")
        await chat.ask("bo", "!threads")
        await until(lambda: caplog.text.count(cause) == 2)
        (notice,) = await until(lambda: chat.heard(chat.room))
    assert notice.startswith("bo: your private messages are closed to me.")


@pytest.mark.parametrize(
    ("code", "words"),
    [("486", "--account"), ("489", "--no-tls"), ("716", "+g"), ("531", "said no (531)"), ("926", "said no (926)")],
)
def test_every_refusal_is_logged(caplog, code, words):
    irc = Irc(IrcServer(host="127.0.0.1", port=1), ["#a"])
    irc.welcomed.set()
    irc._see(IrcLine(code, "server", ["unbraid", "target", "said no"], {}))
    assert caplog.messages[0].startswith("target: the server refused the bot")
    assert words in caplog.text


@on("ngircd")
async def test_someone_outside_the_channel_is_told_nothing_of_it(chat, caplog):
    async with chat.running():
        await chat.say("ana", "a secret")
        await chat.people["bo"].send(f"PART {chat.room}")
        await chat.say("bo", "!threads", room=chat.nick)
        await chat.say("bo", "!threads")
        await until(lambda: "the asker is not in the channel" in caplog.text)
    assert await chat.told("bo") == []


@on("inspircd")
async def test_a_person_is_shown_only_what_was_said_since_they_joined_unless_the_log_is_public(chat):
    async with chat.running() as bot:
        await chat.say("ana", "before")
        await asyncio.sleep(0.002)
        await chat.people["bo"].send(f"PART {chat.room}\r\nJOIN {chat.room}")
        await chat.say("cy", "after")
        answers = [await chat.ask(user, "!threads") for user in ("bo", "cy")]
        bot.adapter.logged = [chat.room]
        answers.append(await chat.ask("bo", "!threads"))
    assert [("before" in each, "after" in each) for each in answers] == [(False, True), (True, True), (True, True)]


def test_a_channels_privacy_follows_its_modes():
    reader = IrcReader()
    list(reader.read(IrcLine("324", "server", ["bot", "#A", "+nti"], {})))
    for modes, private in (("+k-i", {"k"}), ("+o", {"k"}), ("-k+m", set()), ("+s", {"s"})):
        list(reader.read(IrcLine("MODE", "op!u@h", ["#a", modes, "x"], {})))
        assert reader.private_modes == {"#a": private}


@on("ngircd")
async def test_a_taken_nick_gets_another_and_the_bot_answers_to_it(chat):
    await chat.person(chat.nick)
    async with chat.running() as bot:
        assert bot.adapter.nick == chat.nick + "_"
        assert "catchup" in await chat.ask("ana", f"{chat.nick}_: help")


@on("ngircd")
@pytest.mark.parametrize(
    ("network", "cure"),
    [
        ({"account": "me", "sasl_password": "x"}, "no SASL login"),
        ({"nick": "9lives"}, "another --nick"),
        ({"tls": True}, "--no-tls"),
    ],
)
async def test_a_first_connection_that_fails_says_what_to_change(chat, network, cure):
    if network.get("tls"):
        chat.proxy.cut(stay_down=True)
    with pytest.raises(UnbraidError, match=cure):
        await chat.fails(chat.adapter(**network))


async def test_capabilities_that_come_in_two_parts_are_requested_together():
    sent, connection = [], IrcConnection("bot", lambda _: None)

    async def record(*words):
        sent.append(words)

    connection.rawmsg = record
    await connection.on_raw_cap_ls(["*", "message-tags"])
    await connection.on_raw_cap_ls(["server-time unheard-of"])
    assert [(words[1], sorted(words[2].split())) for words in sent] == [("REQ", ["message-tags", "server-time"])]


@pytest.mark.parametrize(("mapping", "room"), [("rfc1459", "#a{é}"), ("ascii", "#a[é]")])
def test_names_are_folded_as_the_server_says(mapping, room):
    reader = IrcReader()
    list(reader.read(IrcLine("005", "server", ["bot", f"CASEMAPPING={mapping}", "are supported"], {})))
    tags = {"+reply": "m1", "account": "Ana", "bot": True}
    ((where, post),) = reader.read(IrcLine("PRIVMSG", "x!u@h", ["#A[é]", "hi"], tags))
    assert (where, post.message.reply_to, post.message.author_id, post.message.bot) == (room, "m1", "ana", True)


def test_a_redaction_is_a_deletion():
    assert list(IrcReader().read(IrcLine("REDACT", "op!u@h", ["#A", "m1", "spam"], {}))) == [
        ("#a", MessageDeleted("m1"))
    ]
