import discord
import pytest
import yarl

from tests.bots.chat import settled, until
from tests.bots.discord_chat import BOT, FORUM, GUILD, JAILED, STAFF, reply
from tests.bots.platforms import on
from tests.client.proxy import Proxy
from unbraid.bots.lines import Line
from unbraid.bots.platforms.discord import contents
from unbraid.schema import UnbraidError

on_discord = on("discord")
EPHEMERAL = 1 << 6


@on_discord
async def test_a_forward_is_no_reply_and_a_private_thread_is_not_read(chat):
    async with chat.running():
        first = await chat.say("ana", "one")
        await chat.open_thread("555", kind=12)
        await chat.say("ana", "for moderators", in_thread="555")
        await chat.say("bo", "look", message_reference={"type": 1, "message_id": first, "channel_id": chat.room})
        assert (await chat.arrived("look")).reply_to is None
    assert await chat.texts() == ["one", "look"]


@on_discord
async def test_each_forum_post_is_a_thread_of_its_own(chat):
    async with chat.running():
        for post in ("601", "602"):
            await chat.open_thread(post, parent=FORUM)
        for post in ("601", "602", "601"):
            await chat.say("ana", f"in {post}", in_thread=post)
        chat.room = FORUM
        await chat.say("ana", "last", in_thread="602")
        await chat.arrived("last")
    first, second, *rest = await chat.stored()
    assert [each.thread_id for each in (first, second, *rest)] == [first.id, second.id] * 2


@on_discord
async def test_a_forum_posts_title_opens_its_text_through_edits_and_a_rename(chat):
    async with chat.running():
        chat.room = FORUM
        await chat.open_thread("601", parent=FORUM, name="Why is my screen black?")
        await chat.say("ana", "since today", in_thread="601", id="601")
        await chat.say("bo", "which card", in_thread="601")
        await chat.arrived("which card")
        opening, answer = await chat.stored()
        await chat.edit("ana", "601", "since Monday")
        assert (await chat.arrived("Monday")).text == "Why is my screen black?\nsince Monday"
        await chat.dispatch("THREAD_UPDATE", chat.threads["601"] | {"name": "Solved"})
        await chat.arrived("Solved\nsince Monday")
        assert "which card" in await chat.ask("cy", "!thread", in_thread="601")
    assert (opening.text, opening.new_thread) == ("Why is my screen black?\nsince today", True)
    assert (answer.text, answer.new_thread, answer.thread_id) == ("which card", False, "601")


@on_discord
async def test_a_thread_made_without_a_message_opens_with_its_name(chat):
    async with chat.running():
        await chat.open_thread("601", name="Release plans")
        await chat.say("ana", "Release plans", id="601", type=18, message_reference={"channel_id": "601"})
        await chat.say("bo", "on Friday", in_thread="601")
        await chat.arrived("on Friday")
    assert [(each.text, each.thread_id) for each in await chat.stored()] == [
        ("Release plans", "601"),
        ("on Friday", "601"),
    ]


@on_discord
async def test_what_is_said_in_a_forum_goes_into_a_post(chat):
    chat.open_dms = False
    async with chat.running(bridges=(chat.account("relay"),)) as bot:
        chat.room = FORUM
        await chat.open_thread("601", parent=FORUM)
        await chat.ask("ana", "!threads", in_thread="601")
        await bot.adapter.say(FORUM, [Line("first notice")])
        await until(lambda: bot.adapter.client.get_channel(701))
        await bot.adapter.say(FORUM, [Line("second notice")])
        await chat.ask("relay", "<dee> !threads", in_thread="601")
    closed, relayed = await chat.heard("601")
    assert "direct messages are closed" in closed
    assert "through a bridge" in relayed
    assert await chat.heard("701") == ["first notice", "second notice"]


@on_discord
async def test_a_hint_that_cannot_be_private_is_not_given(chat):
    async with chat.running(hints=True) as bot:
        root = await chat.say("ana", "How do I get my wifi card working after the kernel update?")
        await chat.say("bo", "try the firmware package", reply_to=root)
        for user, chat.open_dms in (("cy", True), ("relay", False)):
            await chat.say(user, f"how do I get my wifi card working after the kernel update? {user}")
            await chat.arrived(user)
            await settled(bot)
    ((place, body),) = chat.posts
    assert (place, "firmware package" in body["content"]) == (chat.account("cy"), True)


@on_discord
async def test_without_read_message_history_a_person_is_shown_nothing_earlier(chat):
    history = str(discord.Permissions(read_message_history=True).value)
    chat.overwrites[chat.room].append({"id": JAILED, "type": 0, "allow": "0", "deny": history})
    chat.roles["bo"].append(JAILED)
    async with chat.running():
        await chat.say("ana", "wifi died")
        assert ["wifi" in await chat.ask(user, "!threads") for user in ("bo", "cy")] == [False, True]


@on_discord
async def test_the_helpers_hear_of_a_channel_only_if_every_mix_of_roles_that_sees_theirs_reads_it(chat):
    hidden = [(GUILD, False), (BOT, True)]
    staff, jail = [*hidden, (STAFF, True)], [(JAILED, False)]
    cases = [
        ([], staff, True),
        (staff, staff, True),
        (staff, [], False),
        (jail, jail, True),
        (jail, [], False),
        (jail, staff + jail, False),
        ([*jail, (STAFF, True)], staff, True),
        ([(chat.account("bo"), False)], [], False),
        (staff, [*hidden, (chat.account("bo"), True)], False),
        (staff, [*hidden, (chat.account("cy"), True)], True),
    ]
    chat.roles["cy"].append(STAFF)
    for number, case in enumerate(cases):
        for room, overwrites in ((f"3{number}", case[0]), (f"4{number}", case[1])):
            chat.rooms[room] = ("room", 0)
            for target, allow in overwrites:
                chat.overwrite(room, target, allow=allow)
    async with chat.running(chat.adapter(rooms=[chat.room])) as bot:
        heard = [bool(await bot.adapter.readable_by_all(f"3{n}", f"4{n}")) for n in range(len(cases))]
    assert heard == [case[2] for case in cases]


FILE = {"id": "1", "filename": "log.txt", "size": 1, "url": "https://a.example", "proxy_url": "https://a.example"}
EMBED = {"type": "rich", "title": "Build 7", "description": "failed", "fields": [{"name": "step", "value": "lint"}]}
POLL = {"question": {"text": "Lunch?"}, "answers": [{"answer_id": 1, "poll_media": {"text": "yes"}}]}
FORWARD = {"type": 0, "content": "see", "embeds": [EMBED], "attachments": [], "timestamp": "2024-01-01T00:00:00+00:00"}
CONTENTS = [
    ("", {"embeds": [EMBED]}, "Build 7\nfailed\nstep: lint"),
    ("CI:", {"embeds": [EMBED]}, "CI:\nBuild 7\nfailed\nstep: lint"),
    ("https://a.example", {"embeds": [EMBED | {"url": "https://a.example/"}]}, "https://a.example"),
    ("", {"attachments": [FILE]}, "[file: log.txt]"),
    ("", {"sticker_items": [{"id": "1", "name": "wave", "format_type": 1}]}, "[sticker: wave]"),
    ("", {"components": [{"type": 17, "components": [{"type": 10, "content": "in a box"}]}]}, "in a box"),
    ("", {"poll": POLL | {"expiry": "2024-01-01T00:00:00+00:00", "allow_multiselect": False}}, "Lunch?\n- yes"),
    (
        "",
        {
            "message_snapshots": [{"message": FORWARD | {"edited_timestamp": None}}],
            "message_reference": {"type": 1, "channel_id": "5"},
        },
        "> see\n> Build 7\n> failed\n> step: lint",
    ),
]


@on_discord
async def test_what_a_message_embeds_or_attaches_is_its_text(chat):
    async with chat.running():
        for text, fields, _ in CONTENTS:
            await chat.say("ana", text, **fields)
        await chat.say("ana", "done")
        await chat.arrived("done")
    assert await chat.texts() == [*(text for *_, text in CONTENTS), "done"]


@on_discord
async def test_bulk_deletions_and_deleted_threads_are_erased(chat):
    async with chat.running():
        root, *spam = [await chat.say("ana", text) for text in ("root", "spam", "spam")]
        await chat.say("bo", "inside", in_thread=root)
        await chat.dispatch("MESSAGE_DELETE_BULK", {"ids": spam, "channel_id": chat.room, "guild_id": GUILD})
        await chat.dispatch("THREAD_DELETE", {"id": root, "parent_id": chat.room, "guild_id": GUILD, "type": 11})
        await chat.say("ana", "done")
        await chat.arrived("done")
    assert await chat.texts() == ["root", "", "", "", "done"]


@on_discord
async def test_a_slash_command_is_answered_for_the_asker_alone(chat):
    async with chat.running():
        await chat.say("ana", "wifi died")
        await chat.arrived("wifi died")
        await chat.slash("bo", "threads")
        (answer,) = await until(lambda: chat.heard("followup"))
    (_, deferral), (_, body) = chat.posts
    assert [command["name"] for command in chat.commands] == ["unbraid"]
    assert "wifi died" in answer
    assert deferral["data"]["flags"] & body["flags"] & EPHEMERAL
    assert body["allowed_mentions"] == {"parse": []}


@on_discord
async def test_an_answer_waits_out_a_rate_limit_and_closed_dms_get_a_hint_that_quotes_nothing(chat):
    chat.faults = [reply({"message": "slow down", "retry_after": 0.05, "global": False}, 429, Via="1.1 proxy")]
    async with chat.running():
        await chat.say("ana", "wifi died")
        assert "wifi died" in await chat.ask("bo", f"<@{chat.account('unbraid')}> threads")
        chat.open_dms = False
        await chat.ask("bo", "!threads")
    assert await chat.heard(chat.room) == ["Your direct messages are closed to me. Ask with /unbraid instead."]
    assert all(body["allowed_mentions"] == {"parse": []} for _, body in chat.posts)


@on_discord
async def test_a_bad_token_a_missing_intent_and_a_missing_permission_are_each_named(chat, caplog):
    with pytest.raises(UnbraidError, match="DISCORD_TOKEN"):
        await chat.fails(chat.adapter(token="wrong"))
    chat.permissions.read_message_history = False
    async with chat.running():
        assert "Read Message History in #help" in caplog.text
    chat.has_intent = False
    with pytest.raises(UnbraidError, match=r"Message Content intent.*review"):
        await chat.fails()


@on_discord
async def test_a_gateway_that_cannot_be_reached_is_named(chat, monkeypatch):
    with Proxy.to(chat.address) as dead, pytest.raises(UnbraidError, match="gateway"):
        dead.cut(stay_down=True)
        monkeypatch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(dead.url))
        await chat.fails()


def test_markup_is_escaped_and_long_answers_are_split():
    (escaped,) = contents([Line("# **a** `b` ||c|| [d](https://e) <#1> :f: x@here \\")])
    assert escaped == r"\# \*\*a\*\* \`b\` \|\|c\|\| \[d\]\(https\://e\) \<\#1\> \:f: " + "x@\u200bhere \\\\"
    parts = list(contents([Line("*😀" * 400, "https://a.example/" + "b" * 200)] * 9))
    assert all(len(part.encode("utf-16-le")) <= 4000 for part in parts)
    assert sum(len(part.splitlines()) for part in parts) == 9
