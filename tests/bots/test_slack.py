import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from aiohttp import web

from tests.bots.chat import settled, until
from tests.bots.platforms import on
from tests.serving import environment
from unbraid.bots.adapter import CommandRequest
from unbraid.bots.events import ChatCommand
from unbraid.bots.platforms.slack import SCOPES, read
from unbraid.schema import UnbraidError

on_slack = on("slack")


@on_slack
async def test_markup_is_read_as_text_and_every_event_is_acknowledged(chat):
    async with chat.running():
        text = "<@UBO|old> see <#C2|staff> <!here> <https://a.example|docs> <https://b.example> a&amp;lt;b"
        root = await chat.say("ana", text)
        assert (
            await chat.arrived("b")
        ).text == "@bo see #staff @here docs (https://a.example) https://b.example a&lt;b"
        await chat.event(subtype="channel_join", ts="5.1", user="UCY", text="<@UCY> has joined the channel")
        await chat.event(ts="5.2", user="UCY", text="a direct message", channel="D1", channel_type="im")
        await chat.event(ts="5.3", user="UBOT", bot_id="B0", text="our own notice")
        await chat.event(subtype="message_changed", hidden=True, ts="5.4", message={"subtype": "tombstone", "ts": root})
        await chat.event(subtype="bot_message", ts="5.5", bot_id="B7", username="ci", text="build passed")
        await chat.arrived("build passed")
        await until(lambda: len(chat.acknowledged) == len(chat.frames))
    gone, joined, robot = await chat.stored(system=True)
    assert (gone.deleted, joined.kind, robot.bot, robot.author) == (True, "system", True, "ci")
    assert [each.name async for each in chat.client.iter_channels(prefix=chat.prefix)] == [chat.channel]


@on_slack
async def test_a_slash_command_is_answered_privately_in_literal_text_despite_a_rate_limit(chat):
    limited = web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "0"})
    chat.faults["chat.postEphemeral"] = [limited]
    async with chat.running():
        await chat.say("ana", "<!channel> *look* <!subteam^S1>")
        await chat.arrived("S1>")
        await chat.slash("bo", "threads")
        await until(lambda: chat.told("bo"))
        elsewhere = await chat.slash("bo", "threads", room="C9")
        assert "Invite me" in (await until(lambda: chat.acknowledged.get(elsewhere)))["text"]
    (post,) = chat.posts
    assert "*look*" in json.dumps(post["blocks"])
    assert not any(live in json.dumps(post) for live in ("<!", "mrkdwn"))


@on_slack
async def test_a_mention_in_a_native_thread_asks_about_that_thread(chat):
    async with chat.running():
        root = await chat.say("ana", "wifi died")
        await chat.say("bo", "lunch")
        assert "wifi died" in await chat.ask("bo", "<@UBOT> thread", in_thread=root)
    assert chat.posts[0]["thread_ts"] == root


@on_slack
async def test_a_bad_token_a_missing_scope_and_a_missing_invitation_are_each_named(chat):
    for options, cure in [
        ({"bot_token": "xoxb-2"}, "SLACK_BOT_TOKEN"),
        ({"app_token": "xapp-2"}, "SLACK_APP_TOKEN"),
        ({"rooms": ["#help", "#random"]}, "not in #random; invite it"),
    ]:
        with pytest.raises(UnbraidError, match=cure):
            await chat.fails(chat.adapter(**options))
    chat.scopes = "chat:write,channels:read"
    with pytest.raises(UnbraidError, match="channels:history, users:read"):
        await chat.fails()


@on_slack
async def test_history_that_is_refused_is_named_and_the_bot_goes_live(chat, caplog):
    refusal = {"ok": False, "error": "missing_scope", "needed": "groups:history"}
    chat.faults["conversations.history"] = [web.json_response(refusal)]
    async with chat.running(chat.adapter(rooms=["#help"])):
        await chat.say("ana", "not watched", room="C2")
        await chat.say("ana", "hello")
        await chat.arrived("hello")
    assert "add the scope groups:history" in caplog.text
    assert [each.name async for each in chat.client.iter_channels(prefix=chat.prefix)] == [chat.channel]


@on_slack
async def test_the_command_backfills_goes_live_and_stops_cleanly_without_logging_a_token(chat):
    await chat.say("ana", "earlier")
    flags = ["--api-url", f"http://{chat.address}/api", "--url", chat.url, "--prefix", chat.prefix, "--backfill", "1d"]
    variables = environment(SLACK_BOT_TOKEN="xoxb-1", SLACK_APP_TOKEN="xapp-1")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "unbraid.cli", "bot", "slack", *flags, env=variables, stderr=asyncio.subprocess.PIPE
    )
    try:
        await chat.connected()
        assert "earlier" in await chat.ask("ana", "!threads")
    finally:
        process.terminate()
    log = (await process.communicate())[1].decode()
    assert process.returncode == 0
    assert "passing #help on" in log
    assert not any(word in log for word in ("xoxb", "xapp", "earlier", "Traceback", "ERROR"))


@on_slack
async def test_a_refreshed_socket_holds_up_no_message_and_what_it_lost_goes_in_its_place(chat, monkeypatch):
    monkeypatch.setattr("unbraid.bots.forwarder.BRIEF_HOLD_SECONDS", 0.05)
    async with chat.running(chat.adapter(rooms=["#help"])) as bot:
        root = await chat.say("ana", "one")
        await chat.arrived("one")
        chat.history_open.clear()
        await chat.cut()
        await chat.say("ana", "lost between the sockets", in_thread=root)
        await chat.connected()
        await chat.say("ana", "live")
        await chat.arrived("live")
        chat.history_open.set()
        await settled(bot)
    assert await chat.texts() == ["one", "lost between the sockets", "live"]


@on_slack
async def test_after_a_break_replies_are_found_however_old_their_threads(chat):
    roots = [await chat.say("ana", "old", at=chat.now() - timedelta(days=days)) for days in (900, 400, 60, 30, 10)]
    async with chat.running() as bot:
        bot.adapter.heard -= 3600
        await chat.cut()
        await chat.say("bo", "to the oldest", in_thread=roots[0])
        await chat.say("bo", "to the newest", in_thread=roots[-1])
        await chat.connected()
        await chat.say("bo", "live")
        await chat.arrived("live")
        await settled(bot)
    assert await chat.texts() == ["to the oldest", "to the newest", "live"]


@on_slack
async def test_replies_that_slack_will_not_list_are_not_taken_for_deleted(chat):
    async with chat.running():
        await chat.say("bo", "reply", in_thread=await chat.say("ana", "root"))
        await chat.arrived("reply")
    refusal = {"ok": False, "error": "not_allowed_token_type"}
    chat.faults["conversations.replies"] = [web.json_response(refusal) for _ in range(5)]
    async with chat.running():
        assert await chat.texts() == ["root", "reply"]


@on_slack
async def test_a_guest_is_shown_only_the_channels_that_they_are_in(chat):
    chat.members["C1"] -= {"UBO", "UCY"}
    async with chat.running() as bot:
        for chat.guests, shown in ((set(), {"C1", "C2"}), ({"UCY"}, {"C2"})):
            request = CommandRequest("C2", "UCY", ChatCommand("similar"), None)
            assert (await bot.adapter.readable(request, ["C1", "C2"])).keys() == shown
            assert bool(await bot.adapter.readable_by_all("C1", "C2")) == ("C1" in shown)


SHARE = {"is_share": True, "from_url": "https://team.example/p1", "author_name": "cy", "text": "a &lt; b\n<@UBO>"}
PREVIEW = {"from_url": "https://a.example", "title": "A page", "text": "Its first words"}
ALERT = {"fallback": "x", "pretext": "CI", "title": "Build 7", "fields": [{"title": "state", "value": "red"}]}
BLOCKS = [
    {"type": "header", "text": {"type": "plain_text", "text": "<Deploy>"}},
    {"type": "section", "text": {"type": "mrkdwn", "text": "by <!here>"}, "fields": [{"type": "mrkdwn", "text": "v2"}]},
    {"type": "divider"},
    {"type": "actions", "elements": [{"type": "button", "text": {"type": "plain_text", "text": "Undo"}}]},
]
INLINE = [{"type": "user", "user_id": "UBO"}, {"type": "text", "text": " hi "}, {"type": "emoji", "name": "wave"}]
RICH = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": INLINE}]}]


@pytest.mark.parametrize(
    ("fields", "text", "mentions"),
    [
        ({"attachments": [SHARE]}, "> cy: a < b\n> <@UBO>", []),
        ({"text": "why?", "attachments": [SHARE]}, "why?\n> cy: a < b\n> <@UBO>", []),
        ({"text": "<https://a.example>", "attachments": [PREVIEW]}, "https://a.example", []),
        ({"attachments": [ALERT, {"fallback": "and more"}]}, "CI\nBuild 7\nstate: red\nand more", []),
        ({"text": "This content can't be displayed.", "blocks": BLOCKS}, "<Deploy>\nby @here\nv2", []),
        ({"blocks": RICH}, "<@UBO> hi :wave:", ["UBO"]),
        ({"subtype": "file_share", "files": [{"name": "log.txt"}]}, "[file: log.txt]", []),
        ({"text": "my log", "files": [{"name": "log.txt"}]}, "my log", []),
    ],
)
def test_what_a_message_shares_or_attaches_is_its_text(fields, text, mentions):
    message = read("C1", {"ts": "5.1", "user": "UANA", "text": ""} | fields, "https://team.example/").message
    assert (message.text, message.mentions) == (text, mentions)


@on_slack
async def test_a_backfill_fills_in_a_message_that_was_stored_empty(chat):
    id = await chat.say("ana", "", attachments=[SHARE])
    await chat.client.post(chat.channel, id=id, author="ana", author_id="UANA", text="", timestamp=id)
    async with chat.running():
        assert await chat.texts() == ["> cy: a < b\n> @bo"]


def test_the_manifest_asks_for_what_the_bot_needs():
    manifest = json.loads((Path(__file__).parents[2] / "docs/bots/slack-manifest.json").read_text())
    assert set(SCOPES) <= set(manifest["oauth_config"]["scopes"]["bot"])
    assert manifest["features"]["slash_commands"][0]["command"] == "/unbraid"
    assert manifest["settings"]["socket_mode_enabled"]
